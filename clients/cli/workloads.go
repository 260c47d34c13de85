package cli

import (
	"cmp"
	"errors"
	"os"

	"parley/clients/sdk"
	"parley/spec"
)

const workloadRoles = "partner-gateway|a2a-gateway|scanner|enclave|witness|effect-worker"

var workloadCommands = command{use: "workload", short: "Let a gateway, scanner, enclave, witness or effect worker run on another host", subcommands: []command{
	{
		use: "new " + workloadRoles + " URL", short: "Make a credential, on the host that will use it", run: newWorkload, profileless: true,
		example: "  parley workload new scanner https://chat.example.com --out scanner.json",
		flags:   []flag{{"out", "write it to `FILE`, which must not exist"}},
	},
	{
		use: "register " + workloadRoles + " THUMBPRINT", short: "Give a credential's key its role; needs approval", run: registerWorkload,
		flags: []flag{{"name", "list it under `NAME`, such as its host's"}},
	},
	{use: "list", short: "List the workloads", run: func(s *session) error {
		all, err := call(s, spec.ListWorkloads, spec.Empty{})
		return list(s, each(all.Workloads, err), "ROLE,NAME,REGISTERED,REVOKED,ID", func(w *spec.Workload) row {
			return row{w.Role, w.Name, w.RegisteredAt, w.RevokedAt, w.ID}
		})
	}},
	{use: "revoke ID", short: "End a workload's access; needs approval", run: byID(spec.RevokeWorkload, "ID", "Revoked")},
}}

func newWorkload(s *session) error {
	if err := s.require("out"); err != nil {
		return err
	}
	credential, err := sdk.NewWorkload(s.ctx, s.value("URL"), spec.WorkloadRole(s.value(workloadRoles)), s.options())
	if err != nil {
		return err
	}
	client, err := sdk.OpenWorkload(credential, sdk.Options{})
	if err != nil {
		return err
	}
	file, err := os.OpenFile(s.value("out"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(spec.MustEncode(credential), '\n'))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	thumbprint := client.Identity().Thumbprint
	return s.report(map[string]string{"thumbprint": thumbprint}, "Now have an administrator run: parley workload register %s -- %s", credential.Role, thumbprint)
}

func registerWorkload(s *session) error {
	role := s.value(workloadRoles)
	w, err := call(s, spec.RegisterWorkload, body(spec.NewWorkload{Role: spec.WorkloadRole(role), Name: cmp.Or(s.value("name"), role), Thumbprint: s.value("THUMBPRINT")}))
	if err != nil {
		return err
	}
	return s.report(w, "Registered %s", w.ID)
}
