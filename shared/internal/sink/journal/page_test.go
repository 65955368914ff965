package journal

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/tidemark-stream/tidemark/shared/internal/change"
	"github.com/tidemark-stream/tidemark/shared/internal/wire/wiretest"
)

// FuzzPage damages the rows within a block. A page's checksum guards the rest, which S2 reads.
func FuzzPage(f *testing.F) {
	var whole pageWriter
	for i, json := range []string{`{"n":1}`, "", `{"n":3}`} {
		whole.add(change.Current{ID: change.ID{byte(i)}, Time: int64(i), Revision: 7, JSON: []byte(json)})
	}
	random := rand.New(rand.NewPCG(1, 1))
	for at := range uint16(len(whole.block)) {
		f.Add(at, uint8(1), wiretest.Patch(random))
	}
	f.Fuzz(func(t *testing.T, at uint16, cut uint8, patch []byte) {
		damaged := pageWriter{block: wiretest.Splice(whole.block, at, cut, patch)}
		wiretest.Frugally(t, func() {
			once, err := merged([][]byte{damaged.finish()})
			if err != nil {
				return
			}
			if twice, err := merged([][]byte{once}); err != nil || !bytes.Equal(once, twice) {
				t.Errorf("%x merges to %x, %v", once, twice, err)
			}
		})
	})
}
