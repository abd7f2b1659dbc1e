// A sign-in link has its token in the fragment, which a browser sends to no server.
function followLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.querySelector("form");
  form.elements.token.value = token;
  form.submit();
}
addEventListener("hashchange", followLink);
followLink();
