package web

import (
	"evalboard/app/eval"
	"evalboard/app/review"
	"evalboard/app/route"
	"evalboard/views"
)

type reviewForm struct {
	review.Submission
	RunID  string `form:"runId"`
	RunOrg string `form:"runOrg"`
}

func (w *Web) reviewRoutes() {
	s := w.section("/reviews")
	page(s, "/reviews", views.New("reviews"), func(c *route.Call, _ *none) (review.Queue, error) { return w.Reviews.Next(c.Ctx, c.Actor) })
	page(s, "/reviews/agreement", views.New("agreement"), func(c *route.Call, _ *none) (review.Agreement, error) {
		return w.Reviews.Agreement(c.Ctx, c.Actor.Scope)
	})
	action(s, "/reviews", eval.MayReview, func(c *route.Call, f *reviewForm) (string, error) {
		actor, err := w.InOrg(c, f.RunOrg)
		if err == nil {
			_, err = w.Reviews.Submit(c.Ctx, actor, f.RunID, f.Submission, true)
		}
		return here(c, "/reviews"), err
	})
	action(s, "/reviews/skip", eval.MayReview, func(c *route.Call, f *reviewForm) (string, error) {
		return here(c, "/reviews"), w.Reviews.Skip(c.Ctx, c.Actor, f.QueueID)
	})
	action(s, "/reviews/unskip", eval.MayReview, func(c *route.Call, _ *none) (string, error) {
		return here(c, "/reviews"), w.Reviews.Unskip(c.Ctx, c.Actor)
	})
}
