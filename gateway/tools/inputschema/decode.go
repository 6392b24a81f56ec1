package inputschema

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// decode returns text as the library takes it. rounded reports that a number
// had to be changed by [tame].
func decode(text []byte) (value any, rounded bool, err error) {
	d := decoder{reader: newReader(text)}
	defer d.free()
	if value, err = d.value(); err != nil {
		return nil, false, err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, false, errors.New("there is more text after the JSON")
	}
	return value, d.rounded, nil
}

type decoder struct {
	*reader
	rounded bool
}

func (d *decoder) value() (any, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case jsontext.KindBeginObject:
		return d.object()
	case jsontext.KindBeginArray:
		return d.array()
	case jsontext.KindString:
		return token.String(), nil
	case jsontext.KindNumber:
		n, exact := tame(token.String())
		d.rounded = d.rounded || !exact
		return n, nil
	case jsontext.KindNull:
		return nil, nil
	}
	return token.Bool(), nil
}

func (d *decoder) object() (map[string]any, error) {
	object := map[string]any{}
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == jsontext.KindEndObject {
			return object, err
		}
		name := token.String()
		if object[name], err = d.value(); err != nil {
			return nil, err
		}
	}
}

func (d *decoder) array() ([]any, error) {
	array := []any{}
	for d.PeekKind() != jsontext.KindEndArray {
		item, err := d.value()
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := d.ReadToken()
	return array, err
}
