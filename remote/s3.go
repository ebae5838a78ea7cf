package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/objstore"
)

// s3 is the store of s3://bucket/key. A folder is a prefix that some key has.
type s3 struct {
	transport *http.Transport
	config    Config

	mu      sync.Mutex
	account *account               // nil until it has been found
	regions map[string]string      // of the buckets that are not in the account's
	clients map[string]*minio.Core // by region
}

func newS3(transport *http.Transport, config Config) *s3 {
	return &s3{transport: transport, config: config, regions: map[string]string{}, clients: map[string]*minio.Core{}}
}

func split(path string) (bucket, key string) {
	bucket, key, _ = strings.Cut(path[len("s3://"):], "/")
	return bucket, key
}

// client returns the client for a bucket, and the region that it is for.
func (s *s3) client(bucket string) (*minio.Core, string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.account == nil {
		a, err := findAccount(s.config, s.transport)
		if err != nil {
			return nil, "", err
		}
		s.account = &a
	}
	a := s.account
	region := cmp.Or(s.regions[bucket], a.region)
	if s.clients[region] == nil {
		// Retries are left to one loop, which also sees a cut in the middle of a body.
		c, err := minio.NewCore(a.endpoint.Host, &minio.Options{
			Creds: a.creds, Secure: a.endpoint.Scheme == "https", Transport: s.transport, Region: region, MaxRetries: 1,
		})
		if err != nil {
			return nil, "", fault.New(fault.Value, "the S3 endpoint is not valid: %w", err)
		}
		c.SetS3EnableDualstack(false)
		s.clients[region] = c
	}
	return s.clients[region], region, nil
}

var regionName = regexp.MustCompile(`^[a-z0-9-]{2,40}$`)

// call makes one request about path, and again if the bucket is in another region.
func (s *s3) call(path string, request func(c *minio.Core, bucket, key string) error) error {
	bucket, key := split(path)
	if strings.Contains(bucket, "@") || format.Display(path) != path {
		return fault.New(fault.Value, "an s3:// URL cannot hold credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return fault.New(fault.Value, "%q is not the name of a bucket", bucket)
	}
	for moved := false; ; moved = true {
		c, region, err := s.client(bucket)
		if err != nil {
			return err
		}
		err = request(c, bucket, key)
		answer, refused := errors.AsType[minio.ErrorResponse](err)
		if !refused {
			return err
		}
		if moved || answer.Region == region || !regionName.MatchString(answer.Region) || answer.StatusCode > http.StatusBadRequest {
			return s.explain(path, answer)
		}
		s.mu.Lock()
		s.regions[bucket] = answer.Region
		s.mu.Unlock()
	}
}

func (s *s3) explain(path string, answer minio.ErrorResponse) error {
	r := &refusal{status: answer.StatusCode, code: answer.Code}
	switch {
	case r.status == http.StatusPreconditionFailed || r.status == http.StatusRequestedRangeNotSatisfiable:
		return objstore.Changed(path)
	case r.status != http.StatusForbidden:
	case s.account.anonymous:
		r.advice = "; the request was anonymous: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give --instance-credentials"
	default:
		r.advice = "; check the credentials and what they allow, or for a public bucket give --anonymous"
	}
	return r
}

// do is call, with retries.
func (s *s3) do(ctx context.Context, path string, request func(c *minio.Core, bucket, key string) error) error {
	return retry(ctx, path, func() error { return s.call(path, request) })
}

func (s *s3) Stat(ctx context.Context, path string) (e objstore.Entry, err error) {
	err = fault.New(fault.IO, "no such folder%.0w", fs.ErrNotExist).In(format.Display(path), 0, "")
	_, key := split(path)
	if key != "" && !strings.HasSuffix(key, "/") {
		err = s.do(ctx, path, func(c *minio.Core, bucket, key string) error {
			info, err := c.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
			e = objstore.Entry{Kind: objstore.Regular, Size: info.Size, Version: info.ETag, Gzipped: isGzipped(info.Metadata)}
			return err
		})
		// Credentials may reach the keys under a prefix, and not the prefix itself.
		absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
		// Some tools mark a folder with an empty object of its name.
		if !absent && (err != nil || e.Size > 0) {
			return e, err
		}
	}
	found := key == ""
	listErr := s.each(ctx, objstore.AsFolder(path), minio.ListObjectsOptions{MaxKeys: 1}, func(minio.ObjectInfo) bool {
		found = true
		return false
	})
	switch {
	case listErr == nil && found:
		return objstore.Entry{Kind: objstore.Folder}, nil
	// The answer to a HEAD has no body, so only a listing can say that the bucket or the key is wrong.
	case listErr != nil && err != nil && (!errors.Is(listErr, fs.ErrPermission) || errors.Is(err, fs.ErrPermission) || key == "" || strings.HasSuffix(key, "/")):
		if own, ok := errors.AsType[*fault.Error](listErr); ok {
			return e, own.In(format.Display(path), 0, "")
		}
		return e, listErr
	}
	return e, err
}

// each passes fn the objects and folders under prefix, a page at a time, until it
// returns false. After a failure it may pass some a second time.
func (s *s3) each(ctx context.Context, prefix string, options minio.ListObjectsOptions, fn func(minio.ObjectInfo) bool) error {
	options.FetchOwner = new(false)
	for more := true; more; {
		err := s.do(ctx, prefix, func(c *minio.Core, bucket, key string) error {
			from := options.StartAfter
			options.Prefix, more = key, false
			for info := range c.ListObjectsIter(ctx, bucket, options) {
				if info.Err != nil {
					// Each page that is reached earns a new set of attempts.
					if more = options.StartAfter != from; more {
						return nil
					}
					return info.Err
				}
				if !fn(info) {
					break
				}
				// With folders, a page is not in the order of its keys, and cannot be resumed.
				if options.Recursive {
					options.StartAfter = info.Key
				}
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *s3) List(ctx context.Context, dir, prefix string, deep bool) (entries []objstore.Entry, err error) {
	_, root := split(dir)
	err = s.each(ctx, dir+prefix, minio.ListObjectsOptions{Recursive: deep}, func(info minio.ObjectInfo) bool {
		name, ok := strings.CutPrefix(info.Key, root)
		e := objstore.Entry{Name: name, Kind: objstore.Regular, Size: info.Size, Version: info.ETag}
		if folder, is := strings.CutSuffix(name, "/"); is && !deep {
			e = objstore.Entry{Name: folder, Kind: objstore.Folder}
		}
		if ok {
			entries = append(entries, e)
		}
		return true
	})
	slices.SortFunc(entries, func(a, b objstore.Entry) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return slices.CompactFunc(entries, func(a, b objstore.Entry) bool { return a.Name == b.Name && a.Kind == b.Kind }), err
}

func (s *s3) File(env *flow.Env, path string, e objstore.Entry) format.File {
	return newFile(env, path, e, func(ctx context.Context, first, last int64) (body io.ReadCloser, header http.Header, err error) {
		var options minio.GetObjectOptions
		_ = options.SetRange(first, last) // it is valid
		err = s.call(path, func(c *minio.Core, bucket, key string) (err error) {
			body, _, header, err = c.GetObject(ctx, bucket, key, options)
			return err
		})
		return body, header, err
	})
}
