package input

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tidemark-stream/tidemark/shared/internal/wire"
)

const bookmarkVersion = 1

// bookmark says where a batch's last record began, and how to know the input again.
type bookmark struct {
	n           int64 // of that record's position
	spot        spot
	first, last fingerprint // of the file's first record, and of that one
	finished    bool        // the file had no more
	base        int64       // how far the positions of a pipe or socket had come before it was opened
	earlier     history
}

// fingerprint knows a record again, also at the start of a longer one.
type fingerprint struct{ size, hash uint64 }

func fingerprintOf(data []byte) fingerprint { return fingerprint{uint64(len(data)), xxh3.Hash(data)} }

func (f fingerprint) starts(data []byte) bool {
	return f.size <= uint64(len(data)) && f == fingerprintOf(data[:f.size])
}

// maxRemembered is how many earlier files a bookmark knows one by one.
const maxRemembered = 256

// history is the names and sizes of the files before the current one.
type history struct {
	count, modified int64    // how many, and the latest time among them
	sum             uint64   // of the hashes of all
	recent          []uint32 // the hashes of the last
}

func (f file) hash() uint64 { return xxh3.HashStringSeed(f.name, uint64(f.size)) }

func (h *history) add(f file) {
	if f.size > 0 {
		h.count, h.modified = h.count+1, max(h.modified, f.modified)
		h.sum += f.hash()
		h.recent = append(h.recent[max(len(h.recent)+1-maxRemembered, 0):], uint32(f.hash()))
	}
}

// stranger returns a file that is not of this history, given the files as they are now and their own.
// Files that have been read may be gone. Those too early to be remembered are then known only by their age.
func (h *history) stranger(files []file, now history) (file, bool) {
	forgotten := h.count > maxRemembered && now.count < h.count
	for _, f := range slices.Backward(files) {
		known := h.sum == now.sum || f.size == 0 || slices.Contains(h.recent, uint32(f.hash()))
		if !known && (!forgotten || f.modified > h.modified) {
			return f, true
		}
	}
	return file{}, false
}

func (b *bookmark) flags() [3]*bool { return [...]*bool{&b.spot.midLine, &b.spot.inArray, &b.finished} }

func (b *bookmark) append(dst []byte) []byte {
	var flags byte
	for i, flag := range b.flags() {
		if *flag {
			flags |= 1 << i
		}
	}
	dst = append(dst, bookmarkVersion, flags)
	for _, n := range [...]int64{b.n, b.base, b.spot.offset, b.spot.line, int64(b.spot.indent), b.earlier.count, b.earlier.modified} {
		dst = binary.AppendVarint(dst, n)
	}
	for _, f := range [...]fingerprint{b.first, b.last} {
		dst = binary.LittleEndian.AppendUint64(binary.AppendUvarint(dst, f.size), f.hash)
	}
	dst = binary.LittleEndian.AppendUint64(dst, b.earlier.sum)
	for _, hash := range b.earlier.recent {
		dst = binary.LittleEndian.AppendUint32(dst, hash)
	}
	return dst
}

func readBookmark(data []byte) (*bookmark, error) {
	r := wire.NewReader(data)
	if r.Byte() != bookmarkVersion {
		return nil, errors.New("the stored place in the input was written by a newer tidemark")
	}
	b, flags := &bookmark{}, r.Byte()
	for i, flag := range b.flags() {
		*flag = flags>>i&1 != 0
	}
	b.n, b.base, b.spot.offset, b.spot.line = r.Int(), r.Int(), r.Int(), r.Int()
	b.spot.indent = int32(min(r.Int(), math.MaxInt32))
	b.earlier.count, b.earlier.modified = r.Int(), r.Int()
	b.first = fingerprint{r.Uint(), r.Fixed64()}
	b.last = fingerprint{r.Uint(), r.Fixed64()}
	b.earlier.sum = r.Fixed64()
	for hash := range slices.Chunk(r.Rest(), 4) {
		if len(hash) < 4 {
			return nil, wire.ErrCorrupt
		}
		b.earlier.recent = append(b.earlier.recent, binary.LittleEndian.Uint32(hash))
	}
	return b, r.Err()
}
