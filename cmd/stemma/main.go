// Stemma is a session store for programs that host AI agents. Run stemma --help to begin.
package main

import (
	"os"

	"github.com/stemma-store/stemma/internal/cli"
)

func main() { os.Exit(cli.Main()) }
