// The bundle gives markdown-it this in place of the package "entities", whose table of names every browser has already.

const parser = document.createElement("textarea");

/** Decodes one whole reference, such as "&copy;", and returns an unknown one as it is. */
export function decodeHTMLStrict(reference: string) {
  parser.innerHTML = reference;
  const decoded = parser.textContent ?? "";
  // HTML also accepts a name that is only the start of a reference, and makes "¬it;" of "&notit;".
  return /.;$/s.test(decoded) ? reference : decoded;
}
