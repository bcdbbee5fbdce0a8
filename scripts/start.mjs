// `npm start`: the command line, in the directory from which npm was run. With no arguments, the demo.
process.chdir(process.env.INIT_CWD ?? ".");
if (process.argv.length === 2) process.argv.push("demo");
await import("../dist/cli.js");
