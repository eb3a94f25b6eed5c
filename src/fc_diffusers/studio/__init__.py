"""The web page. The browser holds all state; the server only draws, compares and exports what it is sent."""
