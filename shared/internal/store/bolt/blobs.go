package bolt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidemark-stream/tidemark/shared/internal/store"
)

// blobs is a store.Blobs, with a file for each blob.
type blobs struct {
	dir      folder
	readOnly bool
}

// blobSuffix tells blobs from what other programs leave in a folder.
const blobSuffix = ".blob"

// fileName escapes a blob's name so that it stays in its folder, and apart from others where letter case is ignored.
func fileName(name string) string {
	var file []byte
	for _, c := range []byte(name) {
		switch {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c == '-', c == '_', c == '.':
			file = append(file, c)
		case c == '/':
			file = append(file, ',')
		default:
			file = fmt.Appendf(file, "%%%02x", c)
		}
	}
	return string(file) + blobSuffix
}

func blobName(file string) (string, bool) {
	escaped, ok := strings.CutSuffix(file, blobSuffix)
	name, err := url.PathUnescape(strings.ReplaceAll(escaped, ",", "/"))
	return name, ok && err == nil
}

func (b blobs) path(name string) string { return b.dir.path(blobsFolder, fileName(name)) }

func (b blobs) explain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return store.ErrNotFound
	}
	return b.dir.explain(err)
}

func (b blobs) Put(_ context.Context, name string, body []byte) error {
	if b.readOnly {
		return b.dir.explain(ErrReadOnly)
	}
	return b.dir.explain(b.dir.writeFile(filepath.Join(blobsFolder, fileName(name)), body))
}

func (b blobs) Get(_ context.Context, name string) ([]byte, error) {
	body, err := os.ReadFile(b.path(name))
	return body, b.explain(err)
}

func (b blobs) GetRange(_ context.Context, name string, offset, length int64) ([]byte, error) {
	file, err := os.Open(b.path(name))
	if err != nil {
		return nil, b.explain(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, b.explain(err)
	}
	if err := store.CheckRange(offset, length, info.Size()); err != nil {
		return nil, b.dir.explain(fmt.Errorf("%w: blob %s: %w", ErrDamaged, name, err))
	}
	body := make([]byte, length)
	_, err = file.ReadAt(body, offset)
	return body, b.explain(err)
}

// List reads the folder in pieces and keeps only the first names, so its memory follows the limit.
func (b blobs) List(_ context.Context, prefix, after string, limit int) ([]string, error) {
	dir, err := os.Open(b.dir.path(blobsFolder))
	if err != nil {
		return nil, b.dir.explain(err)
	}
	defer dir.Close()
	var names []string
	for {
		files, err := dir.Readdirnames(4096)
		if errors.Is(err, io.EOF) {
			return names, nil
		}
		if err != nil {
			return nil, b.dir.explain(err)
		}
		for _, file := range files {
			if name, ok := blobName(file); ok && name > after && strings.HasPrefix(name, prefix) {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		names = names[:min(len(names), max(limit, 0))]
	}
}

// Delete does not sync: a blob that comes back after a power cut is garbage, and nothing reads it.
func (b blobs) Delete(_ context.Context, names []string) error {
	if b.readOnly {
		return b.dir.explain(ErrReadOnly)
	}
	for _, name := range names {
		if err := os.Remove(b.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return b.dir.explain(err)
		}
	}
	return nil
}
