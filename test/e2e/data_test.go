package e2e

import (
	"archive/tar"
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atrium.dev/atrium/test/fixtures"
	"atrium.dev/atrium/test/platform"
)

func TestImportersStayInTheirTenant(t *testing.T) {
	t.Parallel()
	theirs := strings.TrimSpace(atrium.NewTenant(t).Editor.Run(t, "artifact", "upload", platform.File(t, "secret.csv", "a,1\n")))
	editor := atrium.NewTenant(t).Editor
	for uri, want := range map[string]string{
		theirs:                      "there is no artifact",
		"/etc/passwd":               "cannot import",
		"file:///etc/passwd":        "cannot import",
		"atrium://artifacts/../x":   "cannot import",
		"s3://some-bucket/some/key": "needs a Secret atrium-bucket",
	} {
		run := editor.Finish(t, fixtures.Pipeline("importer.yaml"), "-p", "source_uri="+uri)
		contains(t, run.Message, want)
		equal(t, "containers", starts(run), 0)
	}
}

func TestUnsafeArchivesAreRefused(t *testing.T) {
	t.Parallel()
	tenant := atrium.NewTenant(t)
	for _, header := range []tar.Header{{Name: "../outside"}, {Name: "/outside"}, {Name: "link", Typeflag: tar.TypeSymlink, Linkname: "/etc"}} {
		var packed bytes.Buffer
		archive := tar.NewWriter(&packed)
		must(t, archive.WriteHeader(&header))
		must(t, archive.Close())
		equal(t, header.Name, tenant.Editor.Request(t, "POST", "/api/v1/tenants/"+tenant.Name+"/artifacts", packed.String(), "Atrium-Format", "directory").Status, 400)
	}
	equal(t, "uploads", tenant.Editor.Run(t, "artifact", "list", "-o", "json"), "[]\n")
}

func giveBucket(t *testing.T, tenant string, bucket platform.Bucket) {
	t.Helper()
	must(t, atrium.Kubernetes.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: "atrium-bucket"},
		StringData: map[string]string{"AWS_ACCESS_KEY_ID": bucket.KeyID, "AWS_SECRET_ACCESS_KEY": bucket.Secret + "\n", "AWS_ENDPOINT_URL": bucket.Endpoint},
	}))
}

func TestTenantsOwnBucket(t *testing.T) {
	t.Parallel()
	bucket, tenant := platform.NewBucket(t), atrium.NewTenant(t)
	giveBucket(t, tenant.Name, bucket)
	_, err := bucket.Client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket.Name, Key: new("in/trees.csv"), Body: strings.NewReader("name,count\nash,5\n")})
	must(t, err)
	root := "s3://" + bucket.Name
	run := succeeded(t, tenant.Editor.Finish(t, fixtures.Pipeline("importer.yaml"), "-p", "source_uri="+root+"/in/trees.csv", "--pipeline-root", root+"/out"))
	equal(t, "output", run.Outputs["Output"].Text(), "survey: 5")

	run = succeeded(t, tenant.Editor.Finish(t, fixtures.Shell(`mkdir -p "$3/a"; echo deep > "$3/a/b"`, `cp "$4/a/b" "$2"; env >&2`), "--pipeline-root", root+"/out"))
	equal(t, "a folder through the bucket", run.Outputs["out"].Text(), "deep\n")
	key := strings.TrimPrefix(taskOf(run, "step-0").Outputs.Artifacts["data"][0].URI, root+"/") + "/a/b"
	object, err := bucket.Client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &bucket.Name, Key: &key})
	must(t, err)
	defer object.Body.Close()
	content, err := io.ReadAll(object.Body)
	must(t, err)
	equal(t, "the object", string(content), "deep\n")
	if log := tenant.Editor.Run(t, "run", "logs", run.ID); strings.Contains(log, "AWS_") || !strings.Contains(log, "PATH=") {
		t.Errorf("want an environment with no bucket credentials, got:\n%s", log)
	}
	contains(t, tenant.Editor.Finish(t, fixtures.Pipeline("importer.yaml"), "-p", "source_uri="+root+"/absent").Message, "there is nothing at")
}

func TestBucketEndpointCannotBeAtriumItself(t *testing.T) {
	t.Parallel()
	onlyOnUp(t)
	tenant := atrium.NewTenant(t)
	giveBucket(t, tenant.Name, platform.Bucket{KeyID: "key", Secret: "secret", Endpoint: atrium.Admin.Server})
	contains(t, tenant.Editor.Finish(t, fixtures.Pipeline("importer.yaml"), "-p", "source_uri=s3://api/v1").Message, "Atrium's own address")
}
