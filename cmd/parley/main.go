// Parley is a self-hosted room server, and its command line.
package main

import (
	"context"
	"os"

	"parley/artifact/scanner"
	"parley/clients/cli"
	"parley/enclave"
	"parley/gateway"
	"parley/homeserver/demo"
	"parley/homeserver/serve"
	"parley/legal/witness"
	"parley/supervisor/sandbox"
)

// release is set by the Makefile.
var release = "dev"

func main() {
	sandbox.InitIfAsked()
	go paceCollector()
	root := cli.New(release)
	for _, command := range append(serve.Commands(release), demo.Command(release), gateway.Command(), witness.Command(), scanner.Command(), enclave.Command()) {
		command.GroupID = cli.ServerGroup
		root.AddCommand(command)
	}
	os.Exit(cli.Execute(context.Background(), root))
}
