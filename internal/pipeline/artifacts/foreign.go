package artifacts

import (
	"context"
	"io"
	"path"
	"regexp"
	"strings"

	"atrium.dev/atrium/internal/access"
	"atrium.dev/atrium/internal/archive"
	"atrium.dev/atrium/internal/blobs"
	"atrium.dev/atrium/internal/database"
	"atrium.dev/atrium/internal/fault"
	"atrium.dev/atrium/internal/pipeline/protocol"
	"atrium.dev/atrium/internal/pipeline/transfer"
)

const maxURIBytes = 2048

// Buckets opens a bucket with a tenant's own credentials.
type Buckets func(ctx context.Context, tenant, bucket string) (*blobs.Store, error)

var (
	bucketURI = regexp.MustCompile(`^(?:s3|minio)://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:/(\PC*))?$`)
	otherURI  = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://\PC+$`)
	// ownURI also matches an artifact's path in a task, which is what a Python
	// component knows as its URI.
	ownURI = regexp.MustCompile(`^(?:` + protocol.ArtifactPrefix + `|/.*/` + protocol.ArtifactsDir + `/)([0-9a-f-]{36})(?:/[^/]+)?$`)
)

func isBucketURI(uri string) bool { return bucketURI.MatchString(uri) }

// CheckRoot returns an error unless a run's artifacts can be stored under root.
func CheckRoot(root string) error {
	if root != "" && (!isBucketURI(root) || len(root) > maxURIBytes/2) {
		return fault.Invalid("the pipeline root %.200q is not supported; leave it out, or give s3://BUCKET/PREFIX for a bucket of your own", root)
	}
	return nil
}

// Import returns the artifact at a URI, and has the run hold it. That is one of
// the tenant's own, something in its bucket, or else only a reference. Unless
// fresh is set, a URI gives the same artifact each time, so later tasks can be cached.
func (s *Store) Import(ctx context.Context, tenant access.Tenant, runID, uri string, fresh bool) (Record, error) {
	if match := ownURI.FindStringSubmatch(uri); match != nil {
		if err := s.Hold(ctx, tenant.Key, runID, match[1]); err != nil {
			return Record{}, err
		}
		return s.Get(ctx, match[1])
	}
	if len(uri) > maxURIBytes || !otherURI.MatchString(uri) || strings.HasPrefix(uri, "file:") || strings.HasPrefix(uri, "atrium:") {
		return Record{}, fault.Invalid("cannot import %.200q: give the URI that `atrium artifact upload` prints, or an s3:// URI", uri)
	}
	record := Record{
		ID: derivedID(tenant.Key, uri), Tenant: tenant.Key, Name: transfer.FileName(path.Base(uri)), Type: "system.Artifact",
		URI: uri, Format: protocol.FormatNone,
	}
	if fresh {
		record.ID = database.NewID()
	}
	if isBucketURI(uri) {
		var err error
		if record.Format, record.Size, err = s.inspect(ctx, tenant, uri); err != nil {
			return Record{}, err
		}
	}
	return record, s.Add(ctx, runID, record)
}

func (s *Store) bucketOf(ctx context.Context, tenant access.Tenant, uri string) (bucket *blobs.Store, key string, err error) {
	match := bucketURI.FindStringSubmatch(uri)
	if match == nil {
		return nil, "", fault.Invalid("%.200q is not in a bucket", uri)
	}
	bucket, err = s.buckets(ctx, tenant.Name, match[1])
	return bucket, strings.TrimSuffix(match[2], "/"), err
}

// walkFolder visits the files under a key, by their names within it.
func walkFolder(ctx context.Context, bucket *blobs.Store, key string, visit func(key, name string, size int64) error) error {
	prefix := strings.TrimPrefix(key+"/", "/")
	return bucket.Walk(ctx, prefix, func(key string, size int64) error {
		if strings.HasSuffix(key, "/") {
			return nil
		}
		return visit(key, strings.TrimPrefix(key, prefix), size)
	})
}

// inspect looks for a folder first, because some servers also answer for one as
// if it were an empty object.
func (s *Store) inspect(ctx context.Context, tenant access.Tenant, uri string) (format protocol.Format, total int64, err error) {
	bucket, key, err := s.bucketOf(ctx, tenant, uri)
	if err != nil {
		return "", 0, err
	}
	defer bucket.Close()
	files := 0
	err = walkFolder(ctx, bucket, key, func(_, _ string, size int64) error {
		if files, total = files+1, total+size; files > transfer.Limits.Entries || total > transfer.Limits.Bytes {
			return fault.TooLarge("%s holds more than an artifact may", uri)
		}
		return nil
	})
	if format = protocol.FormatDirectory; err == nil && files == 0 {
		format = protocol.FormatFile
		total, err = bucket.Size(ctx, key)
	}
	if fault.KindOf(err) == fault.KindNotFound {
		return "", 0, fault.NotFound("there is nothing at %s", uri)
	}
	return format, total, err
}

// writeForeign stores a folder as one object for each file, as other tools expect.
func (s *Store) writeForeign(ctx context.Context, tenant access.Tenant, uri string, format protocol.Format, content io.Reader) error {
	bucket, key, err := s.bucketOf(ctx, tenant, uri)
	if err != nil {
		return err
	}
	defer bucket.Close()
	if format == protocol.FormatFile {
		return bucket.Write(ctx, key, content)
	}
	return archive.Walk(content, transfer.Limits, func(entry archive.Entry, file io.Reader) error {
		if entry.Folder {
			return nil
		}
		return bucket.Write(ctx, key+"/"+entry.Name, file)
	})
}

func (s *Store) openForeign(ctx context.Context, tenant access.Tenant, record Record) (io.ReadCloser, error) {
	bucket, key, err := s.bucketOf(ctx, tenant, record.URI)
	if err != nil {
		return nil, err
	}
	send := func(key string, to func(io.Reader) error) error {
		content, _, err := bucket.Read(ctx, key, 0)
		if err != nil {
			return err
		}
		defer content.Close()
		return to(content)
	}
	return pipeFrom(func(out io.Writer) error {
		defer bucket.Close()
		if record.Format == protocol.FormatFile {
			return send(key, func(content io.Reader) error { _, err := io.Copy(out, content); return err })
		}
		folder := archive.NewWriter(out, transfer.Limits)
		err := walkFolder(ctx, bucket, key, func(key, name string, size int64) error {
			return send(key, func(content io.Reader) error { return folder.Add(archive.Entry{Name: name, Size: size}, content) })
		})
		if err != nil {
			return err
		}
		return folder.Close()
	}), nil
}
