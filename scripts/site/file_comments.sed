# A header opens with its purpose in a plain comment. This makes that the file's description, and
# indents an example in it as Markdown's code.
1,/^#/ {
  s|^//   |//       |
  s|^//|///|
}
1 s|^|/// @file\n|
