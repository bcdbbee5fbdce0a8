/** Works out a value once for each object, and keeps it for as long as that object lives. */
export function memoize<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const values = new WeakMap<Key, Value>();
  return (key) => {
    if (!values.has(key)) values.set(key, compute(key));
    return values.get(key) as Value;
  };
}

/** How many of the very same objects two lists begin with. */
export function sharedStart(a: readonly object[], b: readonly object[]): number {
  let count = 0;
  while (count < a.length && a[count] === b[count]) count++;
  return count;
}
