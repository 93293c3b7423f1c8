async () => ({ notes: document.querySelectorAll("li").length });
