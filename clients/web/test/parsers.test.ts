// What is parsed by hand holds up under texts that are made, from a fixed seed, of awkward pieces.

import assert from "node:assert/strict";
import { test } from "node:test";
import { namesIn, pad, unpad } from "../../../mls/machine/content.ts";
import { hiddenDestination } from "../src/text/links.ts";
import { renderMarkdown } from "../src/text/markdown.ts";

const PIECES = [
  ..."[]()<>!*_`|#&\"'\\@/.:-{} \n\t\u202e\u200bé👍",
  ..."``` ]( ![ \n> \n- |-:| @ann @Bob/bot@b.test https:// mailto: javascript: a.test &#x202e; &lt; <img onerror=x".split(" "),
  "[a](https://a.test)",
  "<https://b.test>",
  "w".repeat(199),
];

function* texts(count: number) {
  let state = 1;
  const below = (limit: number) => {
    state = (state * 48271) % 0x7fffffff;
    return state % limit;
  };
  for (let i = 0; i < count; i++) yield Array.from({ length: 1 + below(16) }, () => PIECES[below(PIECES.length)]).join("");
}

test("any Markdown gives only our own tags, whole, and safe links", () => {
  const ours =
    /^<\/?(p|br|wbr|hr|em|strong|s|code|pre|blockquote|ul|ol|li|table|thead|tbody|tr|th|td|span|a)( (class|dir|start|href|title|target|rel)="[^"<>]*")*>$/;
  let links = 0;
  for (const text of texts(5000)) {
    const html = renderMarkdown(text, "ann");
    for (const [tag] of html.matchAll(/<[^>]*>?/g)) assert.match(tag, ours, JSON.stringify(text));
    for (const [, href = ""] of html.matchAll(/ href="([^"]*)"/g)) {
      assert.match(href, /^(https?:\/\/|mailto:)/i, JSON.stringify(text));
      links++;
    }
    assert.doesNotMatch(html, /[\u202a-\u202e\u2066-\u2069]|&\w*<wbr>/, JSON.stringify(text));
  }
  assert.ok(links > 100);
});

test("a label with another host in it always shows the real one", () => {
  for (const text of texts(5000))
    assert.equal(hiddenDestination(`${text} bank.example`, "https://a.test/"), "a.test", JSON.stringify(text));
});

test("a mention in an encrypted room is in the text, and not in code", () => {
  for (const text of texts(5000)) {
    const names = namesIn(text);
    for (const name of names) assert.ok(text.toLowerCase().includes(`@${name}`), JSON.stringify(text));
    assert.deepEqual(namesIn(names.map((name) => `@${name}`).join(" ")), names);
    assert.deepEqual(namesIn(`\`\`\`\n${text.replaceAll("`", "")}\n\`\`\``), []);
  }
});

test("padded content reads back, however many brackets its text has", () => {
  for (const text of texts(200)) {
    const content = { body: text.repeat(text.length < 20 ? 5000 : 1) };
    assert.deepEqual(unpad(pad(content)), content);
  }
});
