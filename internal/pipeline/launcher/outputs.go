//go:build linux

package launcher

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"atrium.dev/atrium/internal/pipeline/placeholder"
	"atrium.dev/atrium/internal/pipeline/protocol"
	"atrium.dev/atrium/internal/pipeline/transfer"
	"atrium.dev/atrium/internal/pipeline/value"
)

// executorOutput is what a command may write to the executor output file. It is
// the JSON form of a protocol buffer, whose fields have two spellings.
type executorOutput struct {
	Values      map[string]value.Value `json:"parameterValues"`
	SnakeValues map[string]value.Value `json:"parameter_values"`
	Artifacts   map[string]struct {
		Artifacts []writtenArtifact `json:"artifacts"`
	} `json:"artifacts"`
}

type writtenArtifact struct {
	URI             string                 `json:"uri"`
	Metadata        map[string]value.Value `json:"metadata"`
	CustomPath      string                 `json:"customPath"`
	SnakeCustomPath string                 `json:"custom_path"`
}

// collect reads the outputs of a command that succeeded, and stores its artifacts.
func (a *attempt) collect(ctx context.Context, scope *placeholder.Scope) (protocol.Report, error) {
	report := protocol.Report{Parameters: map[string]value.Value{}, Artifacts: map[string]protocol.ArtifactReport{}}
	written, err := readExecutorOutput(scope.OutputFile)
	if err != nil {
		return report, fmt.Errorf("the executor output: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(a.task.OutputParameters)) {
		parameter, err := written.parameter(name, a.task.OutputParameters[name].Type, scope.ParameterFiles[name])
		if err != nil {
			return report, fmt.Errorf("the output %q: %w", name, err)
		}
		if !parameter.IsNull() {
			report.Parameters[name] = parameter
		}
	}
	paths := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(scope.OutputArtifacts)) {
		if report.Artifacts[name], paths[name], err = written.artifact(name, scope.OutputArtifacts[name]); err != nil {
			return report, fmt.Errorf("the output %q: %w", name, err)
		}
	}
	if err := report.CheckSize(); err != nil {
		return report, err
	}
	return report, a.storeOutputs(ctx, paths)
}

func readExecutorOutput(file string) (executorOutput, error) {
	var written executorOutput
	// Python escapes a character outside ASCII to up to three times its size.
	data, err := readAtMost(file, 3*protocol.MaxOutputBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return written, nil
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return written, err
	}
	err = json.Unmarshal(data, &written)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		rest := string(data[max(syntax.Offset-1, 0):])
		if strings.HasPrefix(rest, "NaN") || strings.HasPrefix(rest, "Infinity") {
			return written, errors.New("a returned value or a metric is NaN or infinite, which JSON cannot hold")
		}
		return written, fmt.Errorf("not JSON at byte %d: %w", syntax.Offset, err)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return written, fmt.Errorf("%s cannot be a JSON %s", cmp.Or(mistyped.Field, "the whole"), mistyped.Value)
	}
	return written, err
}

func readAtMost(path string, limit int64) ([]byte, error) {
	// Opening a pipe would block for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it must be written as a file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than %d MiB; pass large data as an artifact", limit>>20)
	}
	return data, err
}

// parameter prefers a returned value to the parameter's own file.
func (o executorOutput) parameter(name string, declared value.Type, file string) (value.Value, error) {
	for _, values := range []map[string]value.Value{o.Values, o.SnakeValues} {
		if returned, found := values[name]; found {
			if returned.IsNull() {
				return returned, nil
			}
			return returned, declared.Check(returned)
		}
	}
	data, err := readAtMost(file, protocol.MaxParameterBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return value.Value{}, errors.New("the command ended without writing it")
	}
	if err != nil {
		return value.Value{}, err
	}
	if declared != value.TypeString {
		data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	}
	return declared.FromText(string(data))
}

// artifact returns an output's report, and the path of its content if it has any.
func (o executorOutput) artifact(name string, given placeholder.Artifact) (report protocol.ArtifactReport, path string, err error) {
	var written writtenArtifact
	switch list := o.Artifacts[name].Artifacts; len(list) {
	case 0:
	case 1:
		written = list[0]
	default:
		return report, "", fmt.Errorf("it is one artifact, but the command reported %d; write a folder instead", len(list))
	}
	report.Metadata = written.Metadata
	chosen := cmp.Or(written.CustomPath, written.SnakeCustomPath)
	switch {
	case chosen != "":
		_, err := os.Stat(chosen)
		return report, chosen, err
	case written.URI == "" || written.URI == given.URI:
		path = given.Path
	case strings.Contains(written.URI, "://"):
		report.URI = written.URI
		return report, "", nil
	default:
		path = written.URI
	}
	// Metrics are metadata alone, so a missing file is no error.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return report, "", nil
	}
	return report, path, nil
}

func (a *attempt) storeOutputs(ctx context.Context, paths map[string]string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for name, path := range paths {
		if path == "" {
			continue
		}
		group.Go(func() error {
			if err := retry(ctx, func() error { return a.upload(ctx, name, path) }); err != nil {
				return fmt.Errorf("cannot store the output %q: %w", name, cause(err))
			}
			return nil
		})
	}
	return group.Wait()
}

func (a *attempt) upload(ctx context.Context, name, path string) error {
	content, format, err := transfer.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	header := http.Header{"Content-Type": {"application/octet-stream"}, protocol.HeaderFormat: {string(format)}}
	return a.server.exchange(ctx, http.MethodPut, protocol.PathOutputs+url.PathEscape(name), header, content,
		func(*http.Response) error { return nil })
}

// cause drops the request that net/http puts before an error in reading a body.
func cause(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok && patience(err) == 0 {
		return request.Err
	}
	return err
}
