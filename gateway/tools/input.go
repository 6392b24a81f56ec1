package tools

import (
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
	"github.com/mcpgate/mcpgate/gateway/tools/inputschema"
)

// maxInputError bounds the bytes of an [InputError], which a model must read.
// It has room for the longest single fault.
const maxInputError = 4000

// InputError is a call whose arguments break a schema.
type InputError struct {
	// Faults are sentences that each name an argument and what it allows.
	Faults []string
}

// Error returns the whole text of the tool error.
func (e *InputError) Error() string {
	var text strings.Builder
	text.WriteString("Input validation error:")
	for i, fault := range e.Faults {
		if slices.Contains(e.Faults[:i], fault) {
			continue // both the operator's schema and the upstream's found it
		}
		if i == inputschema.MaxFaults || text.Len()+len(fault) > maxInputError {
			text.WriteString(" There are more faults.")
			break
		}
		text.WriteString(" " + fault + ".")
	}
	return text.String()
}

// readSchemas compiles the operator's schema files. Unlike the upstream's
// schemas, one that does not load is a fault.
func readSchemas(files []config.ToolSchema, log *zap.Logger) (map[string][]*inputschema.Schema, error) {
	schemas := map[string][]*inputschema.Schema{}
	for _, file := range files {
		setting := "tools schema " + file.Tool
		text, err := config.ReadJSON(file.File)
		if err != nil {
			return nil, config.Errorf(setting, "%w; name a JSON Schema file", err)
		}
		if message.Member(text, "inputSchema") != nil {
			return nil, config.Errorf(setting, "%s holds a whole tool, which would check nothing; keep only its inputSchema", file.File)
		}
		schema, err := inputschema.Compile(text)
		if err != nil {
			// The library's last line is the mistake, and those before are its way there.
			mistake := err.Error()[strings.LastIndexByte(err.Error(), '\n')+1:]
			return nil, config.Errorf(setting, "%s is not a usable JSON Schema: %s", file.File, strings.TrimLeft(mistake, " -"))
		}
		if skipped := schema.SkippedPatterns(); len(skipped) > 0 {
			log.Warn("these patterns are not checked; write them without lookaround, backreferences or flags",
				zap.String("file", file.File), zap.Strings("patterns", skipped))
		}
		schemas[file.Tool] = append(schemas[file.Tool], schema)
	}
	return schemas, nil
}
