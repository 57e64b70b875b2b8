// Requests to the GraphQL API.

import { askForToken, heldToken } from "./token.js";

const LOGIN = { title: "This server needs a token", hint: "A token that only reads is enough." };
let pendingLogin = null;
let hasShownData = false;

/** An error with the API's `code`, and the `field` at fault if there is one. */
export const failure = (message, code, field) => Object.assign(new Error(message), { code, field });

/** The response to a request's `body`. It asks for a token until the server takes one. */
export async function post(body, signal) {
  for (;;) {
    const token = heldToken();
    const response = await fetch("graphql", {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
      body: JSON.stringify(body),
      signal,
    }).catch((error) => {
      throw signal?.aborted ? error : failure("The server does not answer. Is graphmem still running?", "UNREACHABLE");
    });
    if (response.status !== 401) {
      hasShownData = true;
      return response;
    }
    if (token !== heldToken()) continue;
    pendingLogin ??= logIn(Boolean(token)).finally(() => (pendingLogin = null));
    await pendingLogin;
  }
}

async function logIn(wasRefused) {
  if (!(await askForToken({ ...LOGIN, wasRefused }))) throw failure("This server needs a token.", "UNAUTHENTICATED");
  if (!hasShownData) return;
  // The new token may be another tenant's, so nothing that the page has loaded may stay.
  location.reload();
  await new Promise(() => {});
}

export async function request(query, variables, signal) {
  const response = await post({ query, variables }, signal);
  const { data, errors } = await response.json().catch(() => ({}));
  signal?.throwIfAborted();
  if (errors) throw failure(errors[0].message, errors[0].extensions?.code, errors[0].extensions?.field);
  // A proxy answers in its own words for a server that has stopped.
  if (!data) throw failure(`The server does not answer (HTTP ${response.status}). Is graphmem still running?`, "UNREACHABLE");
  return data;
}
