// Starts Swagger UI or ReDoc, whichever the page has loaded.
const docs = document.getElementById("docs");
if (window.SwaggerUIBundle) {
  SwaggerUIBundle({ url: "/openapi.json", domNode: docs, validatorUrl: null, defaultModelsExpandDepth: -1 });
} else {
  // ReDoc's footer asks its maker's host for a logo. Point it at our own icon instead.
  const setAttribute = HTMLImageElement.prototype.setAttribute;
  HTMLImageElement.prototype.setAttribute = function (name, value) {
    setAttribute.call(this, name, name === "src" && /^https?:/.test(value) ? "/static/icon.svg" : value);
  };
  Redoc.init("/openapi.json", {}, docs);
}
