//go:build linux

package launcher

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"atrium.dev/atrium/internal/mountpath"
	"atrium.dev/atrium/internal/pipeline/placeholder"
	"atrium.dev/atrium/internal/pipeline/protocol"
	"atrium.dev/atrium/internal/pipeline/transfer"
	"atrium.dev/atrium/internal/pipeline/value"
)

// prepare fetches the inputs and makes room for the outputs.
func (a *attempt) prepare(ctx context.Context, mounts mountpath.Map) (*placeholder.Scope, error) {
	scope := &placeholder.Scope{
		Run:             a.task.Run,
		Parameters:      map[string]value.Value{},
		OutputArtifacts: map[string]placeholder.Artifact{},
		ParameterFiles:  map[string]string{},
		// Python's dsl.get_uri names files beside this one, so it has a folder
		// to itself.
		OutputFile: filepath.Join(a.workDir, "outputs", "executor_output.json"),
		Workspace:  mounts.Translate(protocol.WorkspaceDir),
	}
	files := []string{scope.OutputFile}
	for name, parameter := range a.task.Inputs.Parameters {
		scope.Parameters[name] = translateValue(mounts, parameter)
	}
	for name := range a.task.OutputParameters {
		scope.ParameterFiles[name] = filepath.Join(a.workDir, "parameters", url.PathEscape(name)+".value")
		files = append(files, scope.ParameterFiles[name])
	}
	for name, output := range a.task.OutputArtifacts {
		artifact := a.place(value.Artifact{ID: output.ID, Name: name, URI: output.URI, Type: output.Type})
		scope.OutputArtifacts[name] = artifact
		files = append(files, artifact.Path)
	}
	for _, file := range files {
		if err := makeParent(file); err != nil {
			return nil, err
		}
	}
	var err error
	scope.InputArtifacts, err = a.fetchInputs(ctx)
	return scope, err
}

// place gives an artifact a path that holds its ID, which lets an importer
// take the path that a Python component knows as the artifact's URI.
func (a *attempt) place(artifact value.Artifact) placeholder.Artifact {
	path := filepath.Join(a.workDir, protocol.ArtifactsDir, transfer.FileName(artifact.ID), transfer.FileName(artifact.Name))
	return placeholder.Artifact{Artifact: artifact, Path: path}
}

// makeParent leaves the folder open to all, because a command may switch users.
func makeParent(file string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.Chmod(filepath.Dir(file), 0o777)
}

func (a *attempt) fetchInputs(ctx context.Context) (map[string][]placeholder.Artifact, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	inputs := map[string][]placeholder.Artifact{}
	// Several inputs may be the same artifact.
	fetches := map[string]func() (protocol.Format, error){}
	for name, artifacts := range a.task.Inputs.Artifacts {
		placed := make([]placeholder.Artifact, len(artifacts))
		inputs[name] = placed
		for i, artifact := range artifacts {
			placed[i] = a.place(artifact)
			path := placed[i].Path
			if fetches[path] == nil {
				fetches[path] = sync.OnceValues(func() (protocol.Format, error) { return a.download(ctx, artifact.ID, path) })
			}
			fetch := fetches[path]
			group.Go(func() error {
				format, err := fetch()
				if err != nil {
					return fmt.Errorf("cannot fetch the input %q: %w", name, err)
				}
				placed[i].Remote = format == protocol.FormatNone && !strings.HasPrefix(artifact.URI, protocol.ArtifactPrefix)
				return nil
			})
		}
	}
	return inputs, group.Wait()
}

func (a *attempt) download(ctx context.Context, id, path string) (format protocol.Format, err error) {
	if err := makeParent(path); err != nil {
		return "", err
	}
	err = retry(ctx, func() error {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		return a.server.exchange(ctx, http.MethodGet, protocol.PathInputs+url.PathEscape(id), http.Header{}, nil,
			func(response *http.Response) error {
				format = transfer.FormatOf(response)
				return transfer.Save(response, path)
			})
	})
	return format, err
}
