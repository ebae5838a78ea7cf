package remote

import (
	"cmp"
	"context"
	"crypto/md5" //nolint:gosec // S3's check of what it received
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/objstore"
	"github.com/sumac/sumac/internal/pool"
)

const (
	maxParts = 10_000
	// So many objects are sent at once, or so many parts of a large one.
	uploads = 16
	// cleanup bounds the time for taking back what a failed upload has sent.
	cleanup = 30 * time.Second
	// grace is how long a request that makes an object outlasts a cancellation. Cut
	// off at once, it could still take effect after the object has been taken back.
	grace = 300 * time.Millisecond
)

// partSize is a variable so that tests can lower it.
var partSize int64 = 16 << 20

// Plain payloads spare the look-alikes that do not know signed chunks. Content-MD5
// still has the server check each.
var putOptions = minio.PutObjectOptions{DisableContentSha256: true}

// upload is objects that are written to one spill file, and sent when they are
// published. So a query that fails has sent nothing, a request can be repeated, and
// no part is held in memory.
type upload struct {
	store   *s3
	env     *flow.Env
	spool   *mem.File
	dir     string
	remove  []string
	mu      sync.Mutex // for Create
	objects []*spooled
	done    bool
	making  context.Context // of the requests that make objects
}

// spooled is one object's bytes.
type spooled struct {
	spool   *mem.File
	path    string
	extents []extent
	size    int64
	id      string // of its multipart upload, while that is open
	sent    bool   // it may exist
}

// extent is bytes that are together in an object and in the spool.
type extent struct{ inObject, inSpool int64 }

func (o *spooled) Write(p []byte) (int, error) {
	e, err := o.spool.Write(p)
	if err != nil || len(p) == 0 {
		return 0, err
	}
	if n := len(o.extents); n == 0 || e.Off-o.extents[n-1].inSpool != o.size-o.extents[n-1].inObject {
		o.extents = append(o.extents, extent{o.size, e.Off})
	}
	o.size += int64(len(p))
	return len(p), nil
}

func (o *spooled) Close() error { return nil }

func (o *spooled) ReadAt(p []byte, off int64) (n int, err error) {
	i := sort.Search(len(o.extents), func(i int) bool { return o.extents[i].inObject > off }) - 1
	for ; n < len(p) && err == nil; i++ {
		e, at, part := o.extents[i], off+int64(n), p[n:]
		if i+1 < len(o.extents) {
			part = part[:min(int64(len(part)), o.extents[i+1].inObject-at)]
		}
		_, err = o.spool.ReadAt(part, e.inSpool+at-e.inObject)
		n += len(part)
	}
	return n, err
}

func (s *s3) newUpload(env *flow.Env, dir string, remove []string) (*upload, error) {
	// A mistake in the settings should not wait for the query to end.
	if err := s.do(env.Ctx, dir, func(*minio.Core, string, string) error { return nil }); err != nil {
		return nil, err
	}
	spool, err := env.Mem.Spill()
	if err != nil {
		return nil, err
	}
	objstore.Unsettled.Add(1)
	return &upload{store: s, env: env, spool: spool, dir: dir, remove: remove}, nil
}

func (s *s3) Change(env *flow.Env, dir string, remove []string) (objstore.Change, error) {
	return s.newUpload(env, objstore.AsFolder(dir), remove)
}

func (u *upload) Reuses() bool { return false }

func (u *upload) Create(name string) (io.WriteCloser, error) {
	o := &spooled{spool: u.spool, path: u.dir + name}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.objects = append(u.objects, o)
	return o, nil
}

// draft is an upload of one object, which S3 itself replaces in one step.
type draft struct {
	*upload
	io.Writer
}

func (s *s3) Create(env *flow.Env, path string) (objstore.Draft, error) {
	if _, key := split(path); key == "" || strings.HasSuffix(key, "/") {
		return nil, fault.New(fault.Value, "this is a folder; name a file in it, or give PARTITION_BY").In(format.Display(path), 0, "")
	}
	u, err := s.newUpload(env, path, nil)
	if err != nil {
		return nil, err
	}
	w, err := u.Create("")
	return draft{u, w}, err
}

func (d draft) Direct() bool { return false }

func (d draft) Terminal() bool { return false }

// Discard leaves the object alone, since what is there may be the old one.
func (d draft) Discard() {
	d.objects[0].sent = false
	d.upload.Discard()
}

func parallel(ctx context.Context, n int, fn func(i int) error) error {
	return pool.New(ctx, uploads).For(n, uploads, func(_, i int) error { return fn(i) })
}

// Publish sends the new objects, and only then removes the old.
func (u *upload) Publish() error {
	ctx := u.env.Ctx
	making, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, stop) })()
	u.making = making
	old, err := u.replaced()
	if err == nil {
		err = parallel(ctx, len(u.objects), func(i int) error {
			if o := u.objects[i]; o.size <= partSize {
				return u.put(o)
			}
			return nil
		})
	}
	for _, o := range u.objects {
		if err == nil && o.size > partSize {
			err = u.putParts(o)
		}
	}
	if u.done = err == nil; !u.done {
		return err
	}
	// Stopping now would leave the old rows beside the new.
	if err := u.delete(context.WithoutCancel(ctx), old); err != nil {
		return fault.New(fault.IO, "the new files are written, but the old ones could not all be removed (%v); run the COPY again", err).In(u.dir, 0, "")
	}
	return nil
}

// replaced lists the objects that are in the folders to be removed.
func (u *upload) replaced() (paths []string, err error) {
	if len(u.remove) == 0 {
		return nil, nil
	}
	doomed := map[string]bool{}
	for _, name := range u.remove {
		doomed[name] = true
	}
	entries, err := u.store.List(u.env.Ctx, u.dir, "", true)
	for _, e := range entries {
		if top, _, _ := strings.Cut(e.Name, "/"); doomed[top] {
			paths = append(paths, u.dir+e.Name)
		}
	}
	return paths, err
}

func (u *upload) delete(ctx context.Context, paths []string) error {
	return parallel(ctx, len(paths), func(i int) error {
		return u.store.do(ctx, paths[i], func(c *minio.Core, bucket, key string) error {
			return c.RemoveObject(ctx, bucket, key, minio.RemoveObjectOptions{})
		})
	})
}

// send makes a request whose body is a section of an object, with its checksum.
func (u *upload) send(o *spooled, off, size int64, request func(c *minio.Core, bucket, key string, body io.Reader, sum string) error) error {
	sum := md5.New() //nolint:gosec // as above
	if _, err := io.Copy(sum, io.NewSectionReader(o, off, size)); err != nil {
		return err
	}
	return u.store.do(u.env.Ctx, o.path, func(c *minio.Core, bucket, key string) error {
		return request(c, bucket, key, io.NewSectionReader(o, off, size), base64.StdEncoding.EncodeToString(sum.Sum(nil)))
	})
}

func (u *upload) put(o *spooled) error {
	o.sent = true
	return u.send(o, 0, o.size, func(c *minio.Core, bucket, key string, body io.Reader, sum string) error {
		_, err := c.PutObject(u.making, bucket, key, body, o.size, sum, "", putOptions)
		return err
	})
}

func (u *upload) putParts(o *spooled) error {
	ctx, size := u.env.Ctx, max(partSize, (o.size+maxParts-1)/maxParts)
	parts := make([]minio.CompletePart, (o.size+size-1)/size)
	// The mark tells this object from the one that it replaces.
	const markName = "Sumac-Upload"
	mark, marked := rand.Text(), putOptions
	marked.UserMetadata = map[string]string{markName: mark}
	err := u.store.do(ctx, o.path, func(c *minio.Core, bucket, key string) (err error) {
		o.id, err = c.NewMultipartUpload(u.making, bucket, key, marked)
		return err
	})
	if err != nil {
		return err
	}
	err = parallel(ctx, len(parts), func(i int) error {
		length := min(size, o.size-int64(i)*size)
		return u.send(o, int64(i)*size, length, func(c *minio.Core, bucket, key string, body io.Reader, sum string) error {
			part, err := c.PutObjectPart(ctx, bucket, key, o.id, i+1, body, length, minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true})
			parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: part.ETag}
			return err
		})
	})
	if err != nil {
		return err
	}
	o.sent = true
	return u.store.do(ctx, o.path, func(c *minio.Core, bucket, key string) error {
		_, err := c.CompleteMultipartUpload(u.making, bucket, key, o.id, parts, putOptions)
		if minio.ToErrorResponse(err).Code == "NoSuchUpload" { // as when an earlier attempt's answer was lost
			if info, failure := c.StatObject(ctx, bucket, key, minio.StatObjectOptions{}); failure == nil && info.UserMetadata[markName] == mark {
				err = nil
			}
		}
		if err == nil {
			o.id = ""
		}
		return err
	})
}

// Discard takes back what a Publish that failed had sent, also after a cancellation.
func (u *upload) Discard() {
	defer objstore.Unsettled.Add(-1)
	defer u.spool.Close()
	if u.done {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.env.Ctx), cleanup)
	defer cancel()
	var sent []string
	var err error
	for _, o := range u.objects {
		if o.sent {
			sent = append(sent, o.path)
		}
		if o.id != "" {
			err = u.store.do(ctx, o.path, func(c *minio.Core, bucket, key string) error { return c.AbortMultipartUpload(ctx, bucket, key, o.id) })
		}
	}
	if err = cmp.Or(u.delete(ctx, sent), err); err != nil && !errors.Is(err, fs.ErrNotExist) {
		u.env.Notice(u.dir + ": parts of the failed upload may be left, since removing them failed too: " + err.Error())
	}
}
