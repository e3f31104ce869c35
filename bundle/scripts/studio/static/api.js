// Requests to the studio. A failure is thrown with the server's own words.

const STOPPED =
  "The studio has stopped. All that was marked as saved is safe. Start it again, and open its new address.";

export async function request(method, path, body) {
  const json = { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, { method, ...(body && json) }).catch(() => null);
  if (!response || response.status === 403) throw new Error(STOPPED);
  if (response.ok) return response.json();
  const { error = "The studio failed. Its terminal says why." } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error), { isStale: response.status === 409 });
}

export function get(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return request("GET", `${path}?${new URLSearchParams(pairs.filter(([, value]) => value != null))}`);
}
