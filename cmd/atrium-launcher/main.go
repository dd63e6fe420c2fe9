// Command atrium-launcher wraps the command of each pipeline task.
package main

import (
	"os"

	"atrium.dev/atrium/internal/pipeline/launcher"
)

func main() { os.Exit(launcher.Main(os.Args[1:])) }
