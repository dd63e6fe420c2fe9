package e2e

var consoleRows []row
