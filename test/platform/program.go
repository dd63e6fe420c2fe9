package platform

import (
	"context"
	"fmt"
	"os"
	"slices"
)

// Program is a T for code that runs outside any test: TestMain, or a benchmark.
type Program struct{ cleanups []func() }

// Helper implements T.
func (*Program) Helper() {}

// Context implements T.
func (*Program) Context() context.Context { return context.Background() }

// Cleanup implements T.
func (p *Program) Cleanup(cleanup func()) { p.cleanups = append(p.cleanups, cleanup) }

// TempDir implements T.
func (p *Program) TempDir() string {
	dir, err := os.MkdirTemp("", "atrium-")
	Must(p, err)
	p.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Fatalf ends the program.
func (p *Program) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	p.Exit(1)
}

// Skipf ends the program too, since there is no one test to skip.
func (p *Program) Skipf(format string, args ...any) { p.Fatalf(format, args...) }

// Close runs the cleanups.
func (p *Program) Close() {
	cleanups := p.cleanups
	p.cleanups = nil
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

// Exit cleans up and ends the program.
func (p *Program) Exit(code int) {
	p.Close()
	os.Exit(code)
}
