package main

import (
	"context"
	"os"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"evalboard/app/stats"
)

// firstRow answers with the time at which the page was painted and its rows were parsed, and the script bytes
// transferred once the charts are drawn.
const firstRow = `(async () => {
	while (!document.querySelector("canvas, [_echarts_instance_]")) await new Promise(go => setTimeout(go, 20));
	if (!document.querySelector('tbody a[href^="/runs/"]')) throw "no run row";
	await new Promise(go => setTimeout(go, 200));
	const paint = performance.getEntriesByName("first-contentful-paint")[0].startTime;
	const scripts = performance.getEntriesByType("resource").filter(r => r.name.includes(".js"));
	return [Math.max(paint, performance.getEntriesByType("navigation")[0].domInteractive), scripts.reduce((n, r) => n + r.encodedBodySize, 0)];
})()`

// measureFirstRow opens Run History in a running Chromium, with its cache off.
func (s *server) measureFirstRow() {
	browser, cancel := context.WithTimeout(ctx, 45*time.Second)
	defer cancel()
	browser, cancel = chromedp.NewExecAllocator(browser,
		append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1280, 1400), chromedp.DisableGPU,
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	defer cancel()
	tab, cancel := chromedp.NewContext(browser)
	defer cancel()
	check(chromedp.Do(tab))
	must(chromedp.Call(tab, network.SetExtraHTTPHeaders,
		network.SetExtraHTTPHeadersParams{Headers: network.Headers{"Authorization": "Bearer " + s.Token}}))
	must(chromedp.Call(tab, network.SetCacheDisabled, network.SetCacheDisabledParams{CacheDisabled: true}))
	var times []float64
	var script float64
	for range 7 {
		check(chromedp.Do(tab, chromedp.Navigate("about:blank"), chromedp.Navigate(s.URL+"/runs")))
		figures := must(chromedp.Run(tab, chromedp.Evaluate[[]float64](firstRow, chromedp.EvalAwaitPromise)))
		times = append(times, figures[0])
		script = figures[1]
	}
	row("First run row visible, empty cache", "%.0f ms, with %.0f KB of script", stats.SpreadOf(times).Median, script/1000)
}
