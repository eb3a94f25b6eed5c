// Talking to the server.

export async function ask(name, body = {}) {
  let response;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body) });
  } catch {
    throw new Error("The studio is not running. Start it again: your work is kept in this browser.");
  }
  const answer = await response.json().catch(() => ({ error: "The studio failed. Its terminal says why." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Asks one question at a time, and gives `show` only the answer to the newest. Any other would be out of date.
export function newestOnly(name, show) {
  let wanted, busy = false;
  return async (question) => {
    wanted = question;
    if (busy) return;
    busy = true;
    let asked, answer;
    while (wanted && wanted !== asked) {
      asked = wanted;
      answer = await ask(name, asked).catch((error) => ({ error: error.message }));
    }
    busy = false;
    if (wanted) show(answer);
  };
}
