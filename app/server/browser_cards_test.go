package server_test

import (
	"fmt"
	"testing"

	"evalboard/app/eval"
)

func TestBrowserDrawsCardsAsTheyAreReached(t *testing.T) {
	app := start(t)
	for i := range 16 {
		run := fmt.Sprintf(`{"agentName": "agent-%d", "gradeResults": [{"graderId": "g", "score": 0.8}]}`, i/2)
		app.Record(run)
	}
	b := openBrowser(t, app)
	b.joinAs(eval.Viewer)
	b.open("/admin/evals")
	b.until(`document.querySelectorAll("[data-chart]:has(canvas)").length === 6`)
	b.click("Show more of the 8 cards")
	b.until(`(scrollBy(0, 20), document.querySelectorAll("[data-chart]:has(canvas)").length === 8)`)
}
