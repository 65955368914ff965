package input_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark-stream/tidemark/shared/internal/decode"
	"github.com/tidemark-stream/tidemark/shared/internal/input"
	"github.com/tidemark-stream/tidemark/shared/internal/pipeline"
	"github.com/tidemark-stream/tidemark/shared/internal/record"
	"github.com/tidemark-stream/tidemark/shared/internal/wire/wiretest"
)

// place is what the engine stores.
type place struct {
	cursor   record.Position
	bookmark []byte
}

// places returns the place after each record.
func places(t *testing.T, in *input.Input) (all []place) {
	t.Helper()
	must(0, each(t, in, 1, func(b record.Batch, r record.Record) { all = append(all, place{r.Position, bytes.Clone(b.Bookmark)}) }))
	return all
}

func resumed(t *testing.T, in *input.Input, at place) string {
	t.Helper()
	if err := in.Resume(at.cursor, at.bookmark); err != nil {
		return "changed"
	}
	return listing(t, in, 3)
}

func TestResumeAfterAnyRecord(t *testing.T) {
	folder, source := t.TempDir(), pipeline.Source{Schema: schema}
	write(t, folder, "1.json", "\ufeff[{\"a\":1},{\"a\":2},\n{\n\"a\":3}]\n{\"a\":\n{\"a\":4}\n\n{\"a\":5}")
	write(t, folder, "2.csv.gz", gzipped("title\rname;amount\ra;1\r\"b\rc\";2\r"))
	write(t, folder, "3.json", "{}\n"+strings.Repeat("\n", 600_000)+"{}\n[{}")
	all := places(t, open(t, folder, source, nil))
	whole := listing(t, open(t, folder, source, nil), 100)
	for i, at := range all {
		want := ""
		if i+1 < len(all) {
			want = whole[strings.Index(whole, record.File.Format(all[i+1].cursor)+"="):]
		}
		bookmarks := [][]byte{nil}
		for _, other := range all { // its own, and those of batches with other boundaries
			if other.cursor.Seq == at.cursor.Seq {
				bookmarks = append(bookmarks, other.bookmark)
			}
		}
		for j, bookmark := range bookmarks {
			in := open(t, folder, source, nil)
			must(in.Sample(t.Context()))
			if got := resumed(t, in, place{at.cursor, bookmark}); got != want {
				t.Errorf("after %v with bookmark %d:\n got %q\nwant %q", at.cursor, j, got, want)
			}
		}
	}
}

// Which events are late depends on where batches end, so a repeatable run needs the same ends after a crash.
func TestResumeKeepsTheEndsOfBatches(t *testing.T) {
	const size, records = 4, 12
	path := write(t, t.TempDir(), "a.json", strings.Repeat("{}\n", records))
	var all []place
	must(0, each(t, open(t, path, pipeline.Source{}, nil), size, func(b record.Batch, r record.Record) {
		all = append(all, place{r.Position, bytes.Clone(b.Bookmark)})
	}))
	for _, at := range all {
		in, read := open(t, path, pipeline.Source{}, nil), at.cursor.N
		must(0, in.Resume(at.cursor, at.bookmark))
		must(0, each(t, in, size, func(b record.Batch, _ record.Record) {
			read++
			if end := b.Records[len(b.Records)-1].Position.N; end%size != 0 {
				t.Errorf("after record %d, a batch ends at %d", at.cursor.N, end)
			}
		}))
		if read != records {
			t.Errorf("after record %d, reading came to %d", at.cursor.N, read)
		}
	}
}

func TestResumeAChangedFolder(t *testing.T) {
	type files = map[string]string
	const header = "name,amount\n"
	for name, c := range map[string]struct {
		before, after files
		want          string
	}{
		"grown":             {files{"a": "{}\n"}, files{"a": "{}\n{ }\n", "b": "{}"}, "a:2={ } b:1={}"},
		"newline added":     {files{"a.csv": header + "a,1"}, files{"a.csv": header + "a,1\r\nb,2"}, "a.csv:3=b,2"},
		"object finished":   {files{"a": "{}\n{\"a\":"}, files{"a": "{}\n{\"a\":1}\n{}"}, `a:3={"a":1} a:4={}`},
		"row finished":      {files{"a.csv": header + "a"}, files{"a.csv": header + "a,12\n"}, "a.csv:3=a,12"},
		"counted too soon":  {files{"a.csv": header + "a,1"}, files{"a.csv": header + "a,12\n"}, "a.csv:3=a,12 (fault)"},
		"array continued":   {files{"a": "[{}"}, files{"a": "[{},{ }]"}, "a:3={ }"},
		"array closed":      {files{"a": "[{}"}, files{"a": "[{}]"}, ""},
		"read ones removed": {files{"a": "{}", "b": "{}", "c": "{}"}, files{"b": "{}", "d": "{}"}, "d:1={}"},
		"truncated":         {files{"a": "{}\n{}\n"}, files{"a": "{}\n"}, "changed"},
		"emptied":           {files{"a": "{}\n"}, files{"a": ""}, "changed"},
		"replaced":          {files{"a": "{ }\n{}\n"}, files{"a": "{\t}\n{}\n{}\n"}, "changed"},
		"line inserted":     {files{"a": "{}\n{\"a\":1}\n"}, files{"a": "{}\n{\"b\":1}\n{\"a\":1}\n"}, "changed"},
		"new file before":   {files{"b": "{}"}, files{"a": "{}", "b": "{}"}, "changed"},
		"earlier one grown": {files{"a": "{}\n", "b": "{}"}, files{"a": "{}\n{}\n", "b": "{}"}, "changed"},
	} {
		var inputs []*input.Input
		for _, files := range []files{c.before, c.after} {
			folder := t.TempDir()
			for name, content := range files {
				write(t, folder, name, content)
			}
			inputs = append(inputs, open(t, folder, pipeline.Source{Schema: schema}, nil))
		}
		all := places(t, inputs[0])
		if got := resumed(t, inputs[1], all[len(all)-1]); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestResumeALargeFolder(t *testing.T) {
	folder := t.TempDir()
	for i := range 300 {
		write(t, folder, fmt.Sprint(1000+i), "{}")
	}
	last := places(t, open(t, folder, pipeline.Source{}, nil))[299]
	early := write(t, folder, "0", "{}")
	if got := resumed(t, open(t, folder, pipeline.Source{}, nil), last); got != "changed" {
		t.Errorf("with a new first file: %q", got)
	}
	must(0, os.Remove(early))
	must(0, os.Rename(filepath.Join(folder, "1000"), filepath.Join(folder, "2000")))
	if got := resumed(t, open(t, folder, pipeline.Source{}, nil), last); got != "2000:1={}" {
		t.Errorf("without the oldest file: %q", got)
	}
}

func TestResumeAPipe(t *testing.T) {
	pipe := func(content string) *input.Input {
		return open(t, "-", pipeline.Source{Format: decode.Text}, strings.NewReader(content))
	}
	at := places(t, pipe("a\nb\n"))[1]
	for content, want := range map[string]string{"a\nb\nc\n": "3=c", "x\ny\n": "3=x 4=y", "a\nx\n": "changed", "": ""} {
		for _, sampled := range []bool{false, true} {
			in := pipe(content)
			if sampled {
				_, _ = in.Sample(t.Context())
			}
			if got := resumed(t, in, at); got != want {
				t.Errorf("%q, sampled %v: got %q, want %q", content, sampled, got, want)
			}
		}
	}
}

func TestResumeSeeks(t *testing.T) {
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&text, "line %d\n", i)
	}
	folder := t.TempDir()
	b := must(open(t, write(t, folder, "a.txt", text.String()), pipeline.Source{}, nil).Next(t.Context(), 100_000))
	// Reading the middle again would now count other lines.
	grown := strings.Replace(text.String(), "line 50000", "a\nb\nc\nd\nef", 1) + "new\n"
	in := open(t, write(t, folder, "a.txt", grown), pipeline.Source{}, nil)
	if got := resumed(t, in, place{b.Records[99_999].Position, b.Bookmark}); got != "a.txt:100001=new" {
		t.Error(got)
	}
}

func TestEnvelopesOfCloudWatchLogs(t *testing.T) {
	const saved = `{"messageType":"DATA_MESSAGE","logEvents":[{"id":"a"},{"id":"b"}]}` + `{"messageType":"DATA_MESSAGE","logEvents":[{"id":"c"}]}`
	path, source := write(t, t.TempDir(), "f", gzipped(saved)), pipeline.Source{Format: "cloudwatch-logs"}
	var all []place
	must(0, each(t, open(t, path, source, nil), 2, func(b record.Batch, r record.Record) { all = append(all, place{r.Position, bytes.Clone(b.Bookmark)}) }))
	for i, want := range []string{`f:1000001={"id":"b"} f:2000000={"id":"c"}`, `f:2000000={"id":"c"}`, ""} {
		if got := resumed(t, open(t, path, source, nil), all[i]); got != want {
			t.Errorf("after %v: got %q, want %q", all[i].cursor, got, want)
		}
	}
}

// FuzzBookmark resumes from a damaged bookmark, which may fail but must come to an end.
func FuzzBookmark(f *testing.F) {
	path, source := write(f, f.TempDir(), "a.json", `[{"name":"a"},`+"\n"+`{"name":"b"},{"name":"c"}]`), pipeline.Source{Schema: schema}
	first := must(open(f, path, source, nil).Next(f.Context(), 2))
	r := rand.New(rand.NewPCG(1, 2))
	for at := range 4 * len(first.Bookmark) {
		f.Add(uint16(at), uint8(1), wiretest.Patch(r))
	}
	f.Fuzz(func(t *testing.T, at uint16, cut uint8, patch []byte) {
		in := open(t, path, source, nil)
		err := in.Resume(first.Records[1].Position, wiretest.Splice(first.Bookmark, at, cut, patch))
		for batches := 0; err == nil; batches++ {
			if _, err = in.Next(t.Context(), 1); batches > 3 {
				t.Fatal("there are more batches than records")
			}
		}
	})
}
