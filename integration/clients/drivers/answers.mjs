// What every client says when a server asks. The Go client says the same.

export const identity = { name: "test-client", version: "1" };

export const capabilities = { sampling: {}, elicitation: { form: {}, url: {} }, roots: {} };

export const sample = () => ({ role: "assistant", model: "none", content: { type: "text", text: "Paris" } });

export const listRoots = () => ({ roots: [{ uri: "file:///project" }] });

// elicit fills in the required fields of a form.
export function elicit({ params: { requestedSchema: form } }) {
  const fill = (name) => [name, form.properties[name].type === "boolean" ? true : "Ada"];
  return { action: "accept", content: form && Object.fromEntries((form.required ?? []).map(fill)) };
}
