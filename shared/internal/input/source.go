package input

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
)

// source is the text that a framer cuts.
type source interface {
	// read is Read, but unless told to wait it may fail with errNothingYet.
	read(ctx context.Context, p []byte, wait bool) (int, error)
	// seek moves to an offset in the text, if that can be done without reading up to it.
	seek(offset int64) bool
	io.Closer
}

// textSource is a source that is never long in answering.
type textSource struct{ text }

func (s *textSource) read(ctx context.Context, p []byte, _ bool) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	return s.Read(p)
}

func (s *textSource) seek(int64) bool { return false }

func (s *textSource) Close() error {
	s.release()
	return nil
}

type fileSource struct {
	textSource
	file    *os.File
	section *io.SectionReader
	counted *countingReader
}

func openFile(f file, encoding string, progress *atomic.Int64) (*fileSource, error) {
	handle, err := os.Open(f.path)
	if err != nil {
		return nil, fmt.Errorf("input: %w", err)
	}
	s := &fileSource{file: handle, section: io.NewSectionReader(handle, 0, f.size)}
	s.counted = &countingReader{s.section, progress}
	if s.text, err = unwrap(s.counted, encoding); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	return s, nil
}

func (s *fileSource) seek(offset int64) bool {
	if !s.verbatim {
		return false
	}
	before, _ := s.section.Seek(0, io.SeekCurrent) // a section fails only on a negative offset
	after, _ := s.section.Seek(offset, io.SeekStart)
	s.counted.total.Add(after - before)
	s.Reader = s.counted
	return true
}

func (s *fileSource) Close() error {
	s.release()
	return s.file.Close()
}

type countingReader struct {
	r     io.Reader
	total *atomic.Int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.total.Add(int64(n))
	return n, err
}
