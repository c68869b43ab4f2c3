package web

import (
	"maps"
	"net/http"
	"slices"

	"evalboard/app/eval"
	"evalboard/app/importer"
	"evalboard/app/route"
	"evalboard/app/transfer"
	"evalboard/views"
)

type importPage struct {
	Fields   []string           `json:"fields"`
	Imported *transfer.Imported `json:"imported"`
}

func (w *Web) importRoutes() {
	s, template := w.section("/import"), views.New("import")
	fields := slices.Sorted(maps.Keys(importer.Fields))
	page(s, "/import", template, func(*route.Call, *none) (importPage, error) { return importPage{Fields: fields}, nil })
	action(s, "/import", eval.MayAdminister, func(c *route.Call, _ *none) (string, error) {
		done, err := w.Import(c)
		if err != nil {
			return "", err
		}
		return "", s.show(c, http.StatusOK, template, "/import", importPage{fields, &done})
	})
}
