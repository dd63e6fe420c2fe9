// Package peer finds the real programs, servers and files that some tests
// need. Where one is absent the test skips, unless ATRIUM_TEST_REQUIRE_PEERS
// is set, as it is in CI: then it fails.
package peer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// T is the part of testing.TB that this package uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Missing ends the test because a peer is absent.
func Missing(t T, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("ATRIUM_TEST_REQUIRE_PEERS") != "" {
		t.Fatalf("a required peer is missing: %s", reason)
	}
	t.Skipf("%s", reason)
}

// Program returns the path of a program on PATH.
func Program(t T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is not on PATH", name)
	}
	return path
}

// Setting returns the environment variable that says where a peer is.
func Setting(t T, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		Missing(t, "%s is not set", name)
	}
	return value
}

// Shared returns the path of a file that belongs to another project and so is
// kept outside this one: in ATRIUM_TEST_SHARED, or in "shared" beside the checkout.
func Shared(t T, name string) string {
	t.Helper()
	folder := os.Getenv("ATRIUM_TEST_SHARED")
	if folder == "" {
		folder = filepath.Join(ModuleRoot(), "..", "shared")
	}
	path := filepath.Join(folder, filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "%v", err)
	}
	return path
}

// ModuleRoot returns the folder of the checkout under test.
func ModuleRoot() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}
