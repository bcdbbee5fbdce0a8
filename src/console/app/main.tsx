document.title = "Belay";
