// Partmap keeps track of which server owns each partition.
package main

import (
	"os"

	"github.com/partmap/partmap/cli"
)

func main() { os.Exit(cli.Main()) }
