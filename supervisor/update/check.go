package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/theupdateframework/go-tuf/v2/metadata"
	"github.com/theupdateframework/go-tuf/v2/metadata/config"
	"github.com/theupdateframework/go-tuf/v2/metadata/updater"
	"golang.org/x/mod/semver"
)

// Platform is this program's, as targets name it.
const Platform = runtime.GOOS + "_" + runtime.GOARCH

const (
	metadataTimeout = time.Minute
	downloadTimeout = 30 * time.Minute
	// maxProgramBytes bounds memory, since a download is verified before any of it is written.
	maxProgramBytes = 1 << 30
)

// Number returns a release's place in the order of releases. A build that has no number comes first.
func Number(release string) string { return cmp.Or(semver.Canonical(release), "v0.0.0") }

// Check verifies the repository, replaces the program if its channel has a newer
// release, and records how that went. The error is the cause of a [Degraded] status.
func (f Folder) Check(ctx context.Context, program Program) (Status, error) {
	if _, err := f.Status(time.Now()); err != nil {
		return Status{}, err
	}
	// Of two checks at once, the slower could put older metadata back.
	lock := flock.New(f.path("lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return Status{}, err
	}
	defer lock.Close()
	status, err := f.Status(time.Now())
	if err != nil {
		return status, err
	}
	status.State, status.Cause, status.CheckedAt = Current, "", time.Now()
	if err = guarded(func() error { return f.follow(ctx, &status, program) }); err != nil {
		status.State, status.Cause = Degraded, err.Error()
	}
	return status, errors.Join(err, f.save(status))
}

func (f Folder) follow(ctx context.Context, status *Status, program Program) error {
	web := &http.Client{Timeout: metadataTimeout}
	client, err := f.refresh(status.Repository, web)
	if err != nil {
		return explain(err)
	}
	target, err := client.GetTargetInfo(Target(status.Channel, Platform))
	if err != nil {
		return fmt.Errorf("the channel %q has no build for %s: %w", status.Channel, Platform, err)
	}
	var offered Custom
	if target.Custom == nil || json.Unmarshal(*target.Custom, &offered) != nil || !semver.IsValid(offered.Release) {
		return errors.New("the repository does not say which release its build is")
	}
	status.Release, status.TrustedUntil = offered.Release, firstExpiry(client)

	// TUF orders the metadata that this profile has seen. This also holds for a profile
	// that has seen none, and against a publisher who signs an old build anew.
	switch order := semver.Compare(offered.Release, Number(program.Release)); {
	case order < 0:
		return fmt.Errorf("refused a rollback: the channel offers %s, and this is %s", offered.Release, program.Release)
	case order == 0:
		return nil
	case target.Length > maxProgramBytes:
		return fmt.Errorf("the build of %s is larger than 1 GiB", offered.Release)
	}
	web.Timeout = downloadTimeout
	return program.replace(ctx, offered.Release, func(path string) error {
		_, _, err := client.DownloadTarget(target, path, "")
		return explain(err)
	})
}

func (f Folder) refresh(repository string, web *http.Client) (*updater.Updater, error) {
	root, err := os.ReadFile(f.path(rootFile))
	if err != nil {
		return nil, err
	}
	settings, err := config.New(repository, root)
	if err != nil {
		return nil, err
	}
	settings.LocalMetadataDir, settings.LocalTargetsDir = string(f), string(f)
	if err := settings.SetDefaultFetcherHTTPClient(web); err != nil {
		return nil, err
	}
	client, err := updater.New(settings)
	if err != nil {
		return nil, err
	}
	return client, client.Refresh()
}

func firstExpiry(client *updater.Updater) time.Time {
	trusted := client.GetTrustedMetadataSet()
	return slices.MinFunc([]time.Time{
		trusted.Root.Signed.Expires, trusted.Timestamp.Signed.Expires, trusted.Snapshot.Signed.Expires, trusted.Targets[metadata.TARGETS].Signed.Expires,
	}, time.Time.Compare)
}

// explain puts what an error of the TUF client means before what it says.
func explain(err error) error {
	var meaning string
	switch {
	case err == nil:
		return nil
	case errors.Is(err, &metadata.ErrExpiredMetadata{}):
		meaning = "the repository is frozen, or this machine's clock is ahead"
	case errors.Is(err, &metadata.ErrBadVersionNumber{}):
		meaning = "refused a rollback of the metadata"
	case errors.Is(err, &metadata.ErrUnsignedMetadata{}):
		meaning = "too few trusted keys have signed the metadata"
	case errors.Is(err, &metadata.ErrLengthOrHashMismatch{}), errors.Is(err, &metadata.ErrDownloadLengthMismatch{}):
		meaning = "a download is not what was signed"
	default:
		meaning = "cannot read the repository"
	}
	return fmt.Errorf("%s (%w)", meaning, err)
}
