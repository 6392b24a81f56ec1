package upstream

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"strings"
)

// Decoded returns the body without the compression that nobody asked for. It
// reads nothing yet.
func (r *Response) Decoded() (io.Reader, error) {
	switch encoding := strings.ToLower(strings.Join(r.Header["Content-Encoding"], ",")); encoding {
	case "", "identity":
		return r, nil
	case "gzip", "x-gzip":
		return &inflater{open: func() (io.Reader, error) { return gzip.NewReader(r) }}, nil
	case "deflate":
		return &inflater{open: func() (io.Reader, error) { return zlib.NewReader(r) }}, nil
	default:
		return nil, fmt.Errorf("the reply has Content-Encoding %q, although identity was asked for", encoding)
	}
}

// inflater opens its decompressor on the first Read, because opening one reads.
type inflater struct {
	open   func() (io.Reader, error)
	reader io.Reader
}

func (i *inflater) Read(p []byte) (int, error) {
	if i.reader == nil {
		reader, err := i.open()
		if err != nil {
			return 0, err
		}
		i.reader = reader
	}
	return i.reader.Read(p)
}
