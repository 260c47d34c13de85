package sytest_test

import (
	"context"
	"io"

	"parley/clients/sdk"
	"parley/spec"
)

func init() {
	accessRoutes = append(accessRoutes,
		route(spec.GetBackupKeys, forAdmins, nil),
		routeWith(spec.Readmit, forAdmins, accessBody(spec.Readmission{All: true})),
		route(spec.ListIncarnations, forAdmins, nil),
		accessRow{id: spec.GetBackup.ID, rule: forAdmins, prepare: func(*accessScene) accessAttempt {
			return func(ctx context.Context, as *sdk.Client, _ spec.RoomID) error {
				_, err := as.BackUp(ctx, io.Discard)
				return err
			}
		}},
	)
}
