package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"maps"
	"mime/multipart"
	"net/url"
	pathpkg "path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"atrium.dev/atrium/internal/yamlfile"
	"atrium.dev/atrium/test/fixtures"
)

// replyKeys are the keys that the SDK's client or its CLI read of each kind.
var replyKeys = map[string][]string{
	"experiment":       {"experiment_id", "display_name", "created_at", "storage_state", "namespace"},
	"pipeline":         {"pipeline_id", "display_name", "name", "created_at"},
	"pipeline-version": {"pipeline_version_id", "pipeline_id", "display_name", "created_at"},
	"run":              {"run_id", "display_name", "experiment_id", "created_at", "state", "storage_state"},
	"recurring-run":    {"recurring_run_id", "display_name", "experiment_id", "created_at", "status", "trigger", "max_concurrency"},
}

var listKeys = map[string]string{
	"experiment": "experiments", "pipeline": "pipelines", "pipeline-version": "pipeline_versions", "run": "runs", "recurring-run": "recurringRuns",
}

var (
	recordedID = regexp.MustCompile(`(experiment|pipeline-version|pipeline|recurring-run|run)-\d+`)
	specMarker = regexp.MustCompile(`"@(spec|platform):(\w+\.yaml)(?:[^"\\]|\\.)*"`)
)

func kindAt(path string) string {
	for _, part := range [][2]string{{"version", "pipeline-version"}, {"recurringruns", "recurring-run"}, {"runs", "run"}, {"experiments", "experiment"}, {"pipelines", "pipeline"}} {
		if strings.Contains(path, part[0]) {
			return part[1]
		}
	}
	return ""
}

func packed(t *testing.T, format string, content []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	switch format {
	case "@zip":
		archive := zip.NewWriter(&out)
		file, err := archive.Create("pipeline.yaml")
		must(t, err)
		_, err = file.Write(content)
		must(t, errors.Join(err, archive.Close()))
	case "@tar.gz":
		compressed := gzip.NewWriter(&out)
		archive := tar.NewWriter(compressed)
		must(t, archive.WriteHeader(&tar.Header{Name: "pipeline.yaml", Size: int64(len(content))}))
		_, err := archive.Write(content)
		must(t, errors.Join(err, archive.Close(), compressed.Close()))
	default:
		return content
	}
	return out.Bytes()
}

func uploadForm(t *testing.T, name string, content []byte) (body, contentType string) {
	t.Helper()
	var out bytes.Buffer
	form := multipart.NewWriter(&out)
	file, err := form.CreateFormFile("uploadfile", name)
	must(t, err)
	_, err = file.Write(content)
	must(t, errors.Join(err, form.Close()))
	return out.String(), form.FormDataContentType()
}

func recordedBody(t *testing.T, request fixtures.Request) (body, contentType string) {
	t.Helper()
	var upload struct {
		Multipart []struct{ Filename, Content string }
	}
	if json.Unmarshal(request.Body, &upload) == nil && upload.Multipart != nil {
		format, file, _ := strings.Cut(upload.Multipart[0].Content, ":")
		return uploadForm(t, upload.Multipart[0].Filename, packed(t, format, fixtures.Pipeline(file)))
	}
	return specMarker.ReplaceAllStringFunc(strings.TrimPrefix(string(request.Body), "null"), func(marker string) string {
		parts := specMarker.FindStringSubmatch(marker)
		documents, err := yamlfile.Parse(parts[2], fixtures.Pipeline(parts[2]))
		must(t, err)
		return string(documents[slices.Index([]string{"spec", "platform"}, parts[1])].JSON)
	}), request.ContentType
}

func TestRecordedSDKRequests(t *testing.T) {
	t.Parallel()
	tenant := atrium.NewTenant(t)
	// A recorded ID stands for the newest object of its kind when it first appears.
	ids, newest, nextPage := map[string]string{}, map[string][]string{}, ""
	real := func(text string) string {
		text = strings.NewReplacer("team-a", tenant.Name, "team-b", tenant.Name, "page-2", nextPage).Replace(text)
		return recordedID.ReplaceAllStringFunc(text, func(id string) string {
			if made := newest[recordedID.FindStringSubmatch(id)[1]]; ids[id] == "" {
				for _, candidate := range made {
					if !slices.Contains(slices.Collect(maps.Values(ids)), candidate) {
						ids[id] = candidate
					}
				}
			}
			return ids[id]
		})
	}
	for _, request := range fixtures.Requests() {
		if request.Method == "" {
			continue
		}
		body, contentType := recordedBody(t, request)
		path := real(request.Path)
		if strings.HasSuffix(path, ":terminate") { // The recording's run had not ended.
			slow := tenant.Editor.Start(t, fixtures.Shell("sleep 600"))
			ids[recordedID.FindString(request.Path)] = slow.ID
			path = real(request.Path)
		} else if strings.HasSuffix(path, ":retry") {
			tenant.Editor.Await(t, ids[recordedID.FindString(request.Path)])
		}
		if !strings.HasPrefix(contentType, "multipart") {
			body = real(body)
		}
		answer := tenant.Editor.Request(t, request.Method, path, body, "Content-Type", contentType)
		var reply map[string]any
		must(t, json.Unmarshal([]byte(answer.Body), &reply))
		location, err := url.Parse(path)
		must(t, err)
		kind := kindAt(location.Path)
		if request.Method == "DELETE" && kind == "pipeline" && answer.Status == 409 {
			contains(t, reply["message"], "still has versions") // As in Kubeflow, without cascade.
			continue
		}
		if answer.Status != 200 {
			t.Fatalf("%s: %s %s: %d %s", request.Call, request.Method, path, answer.Status, answer.Body)
		}
		objects := []any{reply}
		switch {
		case kind == "":
			equal(t, "multi_user", reply["multi_user"], any(true))
			continue
		case request.Method == "DELETE" || strings.Contains(location.Path, ":"):
			equal(t, request.Call, answer.Body, "{}\n")
			continue
		case request.Method == "GET" && !recordedID.MatchString(pathpkg.Base(request.Path)) || request.Method == "GET" && location.RawQuery != "":
			objects, _ = reply[listKeys[kind]].([]any)
			total, _ := reply["total_size"].(float64)
			if nextPage, _ = reply["next_page_token"].(string); int(total) < len(objects) || len(objects) == 0 && len(reply) > 0 {
				t.Fatalf("%s: a list of the wrong shape: %s", request.Call, answer.Body)
			}
		case request.Method == "POST":
			newest[kind] = append(newest[kind], reply[replyKeys[kind][0]].(string))
		}
		for _, object := range objects {
			for _, key := range replyKeys[kind] {
				if _, isNumber := object.(map[string]any)[key].(float64); isNumber || object.(map[string]any)[key] == nil {
					t.Fatalf("%s: %s is missing or a number in %s", request.Call, key, answer.Body)
				}
			}
		}
	}
	equal(t, "kinds that were created", len(newest), len(replyKeys))
}

func TestSDKWithoutNamespace(t *testing.T) {
	t.Parallel()
	first, second := atrium.NewTenant(t), atrium.NewTenant(t)
	second.Admin.Run(t, "tenant", "add-member", first.Admin.Name)
	contains(t, first.Admin.Request(t, "GET", "/pipeline/apis/v2beta1/experiments", ""), "400", "several tenants", "namespace=")
	chosen := first.Admin
	chosen.Token = strings.TrimSpace(first.Admin.Run(t, "token", "create", "-n", second.Name))
	contains(t, chosen.Request(t, "POST", "/apis/v2beta1/experiments", `{"display_name": "x"}`).Body, `"namespace":"`+second.Name)
}

func TestUploadLimits(t *testing.T) {
	t.Parallel()
	editor := atrium.NewTenant(t).Editor
	for want, content := range map[string][]byte{
		"larger than 32 MiB":          make([]byte, 32<<20+1),
		"unpacks to more than 64 MiB": packed(t, "@tar.gz", make([]byte, 65<<20)),
	} {
		body, contentType := uploadForm(t, "big", content)
		contains(t, editor.Request(t, "POST", "/apis/v2beta1/pipelines/upload?name=big", body, "Content-Type", contentType), "413", "error_message", want)
	}
}
