"use strict";

// Only the settings of the chosen provider are explained.
document.addEventListener("DOMContentLoaded", () => {
  const provider = document.getElementById("id_provider");
  const show = () => {
    for (const part of document.querySelectorAll("[data-provider]")) {
      part.hidden = part.dataset.provider !== provider.value;
    }
  };
  provider?.addEventListener("change", show);
  if (provider) show();
});
