// A style sheet is imported for its effect, which is to be in the bundle.
declare module "*.css";
