// Starts Swagger UI or ReDoc, whichever the page has loaded.
const docs = document.getElementById("docs");
if (window.SwaggerUIBundle) {
  SwaggerUIBundle({ url: "/openapi.json", domNode: docs, validatorUrl: null, defaultModelsExpandDepth: -1 });
} else {
  // ReDoc's footer asks its maker's host for a logo. Point it at our own icon instead.
  const image = HTMLImageElement.prototype;
  image.setAttribute = function (name, value) {
    Element.prototype.setAttribute.call(this, name, name === "src" && /^https?:/.test(value) ? "/static/icon.svg" : value);
  };
  Object.defineProperty(image, "src", {
    set(value) {
      this.setAttribute("src", value);
    },
  });
  Redoc.init("/openapi.json", {}, docs);
}
