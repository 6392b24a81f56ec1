// element makes an HTML element from "tag.class.class". Strings become text
// nodes, which is what keeps callers' words from being read as markup.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

// styled goes through the CSSOM, since the page's policy forbids style attributes.
function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

function drawing(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const percent = (part, whole) => `${whole ? (100 * part) / whole : 0}%`;
const whole = new Intl.NumberFormat().format;
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 }).format;
const rounded = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 2 }).format;
const duration = (ms) => (ms < 1000 ? `${rounded(ms)} ms` : `${rounded(ms / 1000)} s`);
const clock = (time, timeStyle = "medium") => new Date(time).toLocaleTimeString([], { timeStyle });

