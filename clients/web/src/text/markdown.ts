// Markdown to HTML. Raw HTML stays text, an image becomes a link, and only web and mail links are links.

import MarkdownIt, { type StateInline } from "markdown-it";
import { hiddenDestination } from "./links.ts";
import { visibleText } from "./plain.ts";

export const SAFE_LINK = /^(https?:\/\/|mailto:)/i;

/** As the server reads a mention. What follows a slash or a second @ names an agent or a partner's member. */
const MENTION = /@([a-z0-9](?:[a-z0-9._-]*[a-z0-9])?)([/@][a-z0-9](?:[a-z0-9._-]*[a-z0-9])?){0,2}/iy;

const markdown = new MarkdownIt({ html: false, linkify: true, breaks: true, maxNesting: 20 });
const { escapeHtml } = markdown.utils;
const { rules } = markdown.renderer;

markdown.validateLink = (url) => SAFE_LINK.test(url);
// A host in another script is shown in Punycode, where it cannot pass for a familiar one.
markdown.normalizeLinkText = (url) => url.replace(/^(https?:\/\/|mailto:)[^/?#]*/i, (start) => markdown.normalizeLink(start));
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

markdown.inline.ruler.push("mention", (state: StateInline, silent: boolean) => {
  MENTION.lastIndex = state.pos;
  const [text] = MENTION.exec(state.src) ?? [];
  if (!text || /[a-z0-9@/]/i.test(state.src[state.pos - 1] ?? "") || state.pos + text.length > state.posMax) return false;
  if (!silent) state.push("mention", "", 0).content = text;
  state.pos += text.length;
  return true;
});

markdown.core.ruler.push("attributes", ({ tokens }) => {
  for (const token of tokens) {
    // A message's headings must not join the outline of the page.
    if (/^heading_/.test(token.type)) token.tag = "p";
    if (token.type === "heading_open") token.attrSet("class", "heading");
    // The content security policy forbids the style that aligns a table's cell.
    const alignment = token.attrGet("style");
    if (alignment) token.attrs = [["class", String(alignment).replace("text-align:", "align-")]];
    if (/^(paragraph|heading|bullet_list|ordered_list|blockquote)_open$/.test(token.type)) token.attrSet("dir", "auto");
  }
});

const openLink = (href: unknown) => {
  const url = escapeHtml(String(href));
  // Only "[label]()" gets past validateLink with no address, and would lead to this very page.
  if (!url) return "<a>";
  return `<a href="${url}" title="${url}" target="_blank" rel="noopener noreferrer">`;
};

const closeLink = (label: string, href: unknown) => {
  const destination = hiddenDestination(label, String(href));
  return destination ? `</a> <span class="muted" dir="ltr">(${escapeHtml(destination)})</span>` : "</a>";
};

rules.link_open = (tokens, at) => openLink(tokens[at]?.attrGet("href"));
rules.link_close = (tokens, at) => {
  let label = "";
  // An address in angle brackets is a link even within another's label.
  for (let nesting = -1; nesting < 0; nesting += tokens[at]?.nesting ?? 1) label = (tokens[--at]?.content ?? "") + label;
  return closeLink(label, tokens[at]?.attrGet("href"));
};
rules.image = (tokens, at) => {
  const source = String(tokens[at]?.attrGet("src"));
  const label = tokens[at]?.content || source;
  return `${openLink(source)}Image: ${escapeHtml(label)}${closeLink(label, source)}`;
};
rules.mention = (tokens, at, _, env) => {
  const text = tokens[at]?.content ?? "";
  const forReader = ["room", ...((env?.reader ?? []) as string[])].includes(text.slice(1).toLowerCase());
  return `<span class="mention${forReader ? " mine" : ""}">${text}</span>`;
};

/** Browsers take quadratic time to wrap a word whose letters kern or join: 64 KB would freeze the page for half a minute. */
const breakLongWords = (html: string) =>
  html.replace(/<[^>]*>|(?:&\w+;|[^ \n<]){1,200}/gu, (part) => (part.length >= 200 && !part.startsWith("<") ? `${part}<wbr>` : part));

/** `reader` is the names whose mentions stand out. Overrides are replaced last, since an entity can spell one. */
export const renderMarkdown = (text: string, ...reader: string[]) => breakLongWords(visibleText(markdown.render(text, { reader })));
