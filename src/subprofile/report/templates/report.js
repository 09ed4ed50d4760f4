// A figure can be saved from the page itself, when the report was sent without its figures folder.
for (const link of document.querySelectorAll("figure a[download]")) {
  const picture = link.closest("figure").querySelector("img:not([src^='data:image/jpeg'])");
  link.href = picture?.src ?? link.href;
}
