package server_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	cdpruntime "github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"evalboard/app/apptest"
	"evalboard/app/apptest/corpus"
	"evalboard/app/eval"
)

// browser is a Chromium tab on a test server.
type browser struct {
	t   *testing.T
	ctx context.Context
	app *apptest.App

	mu sync.Mutex
	// problems are console errors and requests to other hosts.
	problems []string
}

func openBrowser(t *testing.T, app *apptest.App) *browser {
	t.Helper()
	var path string
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		found, _ := exec.LookPath(name)
		path = cmp.Or(path, found)
	}
	if path == "" {
		corpus.Missing(t, "Chromium, on the PATH or in $CHROMIUM")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.DisableGPU,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(2*time.Minute))...)
	t.Cleanup(cancel)
	b := &browser{t: t, app: app}
	b.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(b.listen))
	t.Cleanup(cancel)
	t.Cleanup(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, problem := range b.problems {
			t.Error("in the browser:", problem)
		}
	})
	return b
}

func (b *browser) listen(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *cdpruntime.EventExceptionThrown:
		b.problems = append(b.problems, string(eval.Marshal(e.ExceptionDetails)))
	case *cdpruntime.EventConsoleAPICalled:
		if e.Type == "error" {
			b.problems = append(b.problems, string(eval.Marshal(e.Args)))
		}
	case *cdplog.EventEntryAdded:
		if e.Entry.Level == "error" && !strings.Contains(e.Entry.Text, "status of 4") { // some tests ask for a refusal
			b.problems = append(b.problems, e.Entry.Text+" "+e.Entry.URL)
		}
	case *network.EventRequestWillBeSent:
		if strings.HasPrefix(e.Request.URL, "http") && !strings.HasPrefix(e.Request.URL, b.app.URL) {
			b.problems = append(b.problems, "a request to "+e.Request.URL)
		}
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	apptest.Check(b.t, cmp.Or(chromedp.Do(b.ctx), chromedp.Do(ctx, steps...)))
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.app.URL + path))
}

func (b *browser) eval(script string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+script+")))()", chromedp.EvalAwaitPromise))
	apptest.Check(b.t, err)
	return text
}

// until waits for a condition, once htmx has settled.
func (b *browser) until(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(40 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && !document.querySelector(".htmx-settling, .htmx-added") && Boolean(`+condition+`)`)); ok {
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s at %s:\n%s", condition, b.eval("location.href"), b.eval("document.body.innerText"))
		}
	}
}

func (b *browser) sees(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// click presses the link, button or summary with that text.
func (b *browser) click(text string) {
	b.t.Helper()
	find := fmt.Sprintf(`[...document.querySelectorAll("main :is(a, button, summary)")].find(e => e.innerText.trim() === %q)`, text)
	b.until(find)
	b.eval(find + ".click()")
}

func (b *browser) fill(name, value string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`(e => (e.value = %q, e.dispatchEvent(new Event("change", {bubbles: true}))))(document.querySelector("main [name=%s]"))`, value, name))
}

// press types keys as a keyboard does: a key whose keydown is cancelled enters no text.
func (b *browser) press(keys string) {
	b.t.Helper()
	for _, key := range strings.Split(keys, "") {
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: strings.Replace(key, "\r", "Enter", 1), Text: key})
		apptest.Check(b.t, err)
	}
}

// join follows a one-time link, as a new person does.
func (b *browser) join(link string) {
	b.t.Helper()
	b.open(strings.TrimPrefix(link, b.app.URL))
	b.eval(`document.querySelector("[name=email]").value ||= "operator@example.com"`)
	b.fill("password", "a long password")
	b.click("Continue")
	b.sees("Overview")
}

func (b *browser) joinAs(role eval.Role) {
	b.t.Helper()
	b.join(b.app.Do("POST /api/invitations", `{"email": "%s@example.com", "role": %[1]q}`, role).Is(201).Text("url"))
}

func TestBrowserFromSignInToTheDiff(t *testing.T) {
	app := start(t)
	b := openBrowser(t, app)
	link, err := app.Server.Services.Auth.SetupLink(t.Context())
	apptest.Check(t, err)
	b.join(link)
	b.eval(`document.querySelector(".who button").click()`)
	b.sees("Forgot your password?")
	b.open("/evaluate")
	b.fill("email", "operator@example.com")
	b.fill("password", "a long password")
	b.click("Sign in")
	b.sees("Golden eval set")

	dir, _ := filepath.Abs("../../docs/examples")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=trace_files]"), []string{dir + "/traces.jsonl"}))
	b.click("Evaluate")
	b.sees("need a golden eval set")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=eval_set_file]"), []string{dir + "/evalset.json"}))
	b.click("Evaluate")
	b.sees("5 passed, 1 failed")
	if got := b.eval(`[...document.querySelectorAll("tr.differs")].map(r => r.innerText).join()`); got != "≠ passengers\t2\t1" {
		t.Errorf("the marked arguments are %q", got)
	}
	b.until(`location.pathname.startsWith("/runs/") && document.querySelector("details.case strong").innerText === "book-train"`)

	b.open("/import")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=files]"), []string{corpus.Path(t, "public/history/tau-bench-airline.csv")}))
	b.click("Import")
	b.click("Open the first")
	b.sees("pass^4")
}

func TestBrowserDashboardSwapsAndKeepsText(t *testing.T) {
	const hostile = `<img src=x onerror="window.pwned=1"></script>'{a|b}`
	app := start(t)
	app.Record(series("steady", levels(70, 0.9), nil)...)
	app.Record(series("evil", levels(15, 0.9, 10, 0.4), func(int) string { return `"agentName": ` + string(eval.Marshal(hostile)) })...)
	b := openBrowser(t, app)
	b.joinAs(eval.Admin)
	b.sees(hostile + " dropped 50 points")
	b.open("/admin/evals")
	const rows, charts = `document.querySelectorAll("tbody tr").length`, `document.querySelectorAll(".chart canvas").length`
	b.until(rows + ` === 50 && ` + charts + ` === 2 && (window.marker = 1)`)
	b.click("Older")
	b.until(rows + ` === 45 && location.search.includes("cursor=") && ` + charts + ` === 2`)
	b.fill("agentCardId", "evil")
	b.until(rows + ` === 25 && location.search === "?agentCardId=evil" && ` + charts + ` === 1 && window.marker`)
	b.eval(`echarts.getInstanceByDom(document.querySelector(".chart")).dispatchAction({type: "showTip", seriesIndex: 0, dataIndex: 3})`)
	b.until(`document.querySelector(".tip")?.textContent.startsWith("Score: 0.9")`)
	b.eval("history.back()")
	b.until(rows + ` === 45 && ` + charts + ` === 2 && window.marker && document.querySelector("#agent").value === ""`)
	b.open("/admin/evals?agentCardId=evil")
	b.until(rows + ` === 25 && document.querySelector("#agent").value === "evil"`)
	b.open("/runs?agent=evil")
	b.until(charts + ` === 2`)
	b.eval(`echarts.getInstanceByDom(document.querySelector(".chart")).dispatchAction({type: "showTip", seriesIndex: 0, dataIndex: 3})`)
	b.until(`document.querySelector(".tip")?.textContent.includes("<img") && !window.pwned && !document.querySelector("main img")`)
}

func TestBrowserReviewsByKeyboardAlone(t *testing.T) {
	app := start(t)
	app.Do("PUT /api/agents/a", `{"evalConfig": {"enabled": true, "graders": [{"id": "human-grader/v1", "rubric": "Is it polite?"}]}}`).Is(200)
	for i := range 22 {
		app.Record(fmt.Sprintf(`{"id": "r%d", "agentCardId": "a", "trace": {"inputPayload": "question %[1]d.", "outputPayload": "answer"}}`, i))
	}
	b := openBrowser(t, app)
	b.joinAs(eval.Grader)
	b.open("/reviews")
	at := func(i int) {
		t.Helper()
		b.until(fmt.Sprintf(`document.body.innerText.includes("question %d.") && document.activeElement.matches("[data-review]")`, i))
	}
	at(0)
	b.press("s")
	for i := 1; i <= 20; i++ {
		at(i)
		b.press([]string{"p\r", "frtoo short\r", "7\r"}[i%3])
	}
	at(21)
	app.Get("/api/admin/evals/r1").Has("score", 0, "gradeResults.0.reasoning", "too short", "gradeResults.0.metadata.grades.0.blind", true)
	app.Get("/api/admin/evals/r2").Has("score", 0.7, "verdict", "passed")
	app.Get("/api/admin/evals?pending=true").Has("runs.#.id", []string{"r21", "r0"})

	// Someone else gets there first, and then the sign-in ends: the draft outlives both.
	app.Do("PATCH /api/evals/runs/r21/grade", `{"score": 1}`).Is(200)
	b.press("frmy careful reason\r")
	b.sees("someone else finished it first")
	app.Do("DELETE /api/users/grader@example.com", "").Is(204)
	b.press("\r")
	b.sees("Your sign-in has ended")
	b.until(`document.querySelector("[name=reasoning]").value === "my careful reason"`)
}

func TestBrowserLiveAndForms(t *testing.T) {
	app := start(t)
	b := openBrowser(t, app)
	b.joinAs(eval.Admin)
	b.sees("Load sample data")
	app.Record(`{"id": "one", "agentName": "a", "trace": {"outputPayload": "hi"}, "gradeResults": [{"graderId": "g", "pass": true}]}`)
	b.sees("Average score") // the panel appears by itself
	b.open("/runs/one")
	b.click("Send to human review")
	b.click("Send to review")
	b.sees("Your grade")
	b.fill("score", "0.25")
	b.click("Submit grade")
	b.sees("admin@example.com, just now: 0.25, fail")

	b.open("/live")
	b.sees("Waiting for spans")
	sendCapture(app.Client, "strands")
	b.sees("travel-strands")
	b.eval(`document.querySelector("[name=golden]").click()`)
	sendCapture(app.Client, "vercel-ai-5")
	b.sees("travel-vercel-ai-5")
	b.eval(`document.querySelector("[name=sessions][value=sess-travel-1-2]").click()`)
	b.click("Evaluate")
	b.sees("2 passed")
	b.until(`document.querySelector("[data-chart]").dataset.chart.includes("Golden (reference)")`)
	b.open("/live")
	b.click("sess-travel-1")
	b.sees("Timeline")
	b.fill("datasetId", "goldens")
	b.click("Save as a golden case")
	b.sees("Saved.")
}

// Set EVALBOARD_SHOTS to a folder to keep a screenshot of every page, and AXE_JS to axe-core's axe.min.js for its checks.
func TestBrowserEveryPageIsSound(t *testing.T) {
	app := start(t)
	b := openBrowser(t, app)
	b.joinAs(eval.Operator)
	axe, err := os.ReadFile(os.Getenv("AXE_JS"))
	if err != nil && os.Getenv("CI") != "" {
		corpus.Missing(t, "axe-core in $AXE_JS")
	}
	visit := func(name, scheme string, width int64, paths []string) {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		apptest.Check(t, err)
		b.do(chromedp.EmulateViewport(width, 900))
		for _, path := range paths {
			b.open(path)
			b.until(`[...document.querySelectorAll("[data-chart]")].every(c => c.querySelector("canvas") || c.getBoundingClientRect().top > 900)`)
			if b.eval(`document.documentElement.scrollWidth > innerWidth`) == "true" {
				t.Errorf("%s scrolls sideways at %d px", path, width)
			}
			if len(axe) > 0 {
				b.eval("(function () {" + string(axe) + "\n}).call(window)")
				if found := b.eval(`axe.run({resultTypes: ["violations"]}).then(r => r.violations.filter(v => ["serious", "critical"].includes(v.impact)).map(v => v.id + " " + v.nodes[0].html))`); found != "" {
					t.Errorf("%s, %s at %d px: %s", path, scheme, width, found)
				}
			}
			if dir := os.Getenv("EVALBOARD_SHOTS"); dir != "" {
				shot, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				apptest.Check(t, cmp.Or(err, os.WriteFile(filepath.Join(dir, name+regexp.MustCompile(`\W+`).ReplaceAllString(eval.Head(path, 40), "-")+".png"), shot, 0o644)))
			}
		}
	}
	lists := strings.Fields("/ /admin/evals /evals /runs?limit=15 /compare /evaluate /live /reviews /reviews/agreement /import /agents /datasets /schedules /settings /settings/people /settings/tokens /settings/alerts /settings/audit")
	if os.Getenv("EVALBOARD_SHOTS") != "" {
		visit("empty", "light", 1440, lists)
	}
	app.Do("POST /api/sample", "").Is(204)
	sendCapture(app.Client, "strands")
	long := "代理人-" + strings.Repeat("very-long-name-", 12) + "وكيل"
	app.Record(series("long", levels(12, 0.9, 12, 0.5), func(int) string { return fmt.Sprintf(`"agentName": %q, "name": %[1]q, "datasetId": %[1]q`, long) })...)
	pages := append(lists, "/agents/sample-checkout-agent", "/agents/long", "/runs/sample-checkout-agent-090", "/runs/sample-support-agent-270", "/compare?head=sample-checkout-agent-082",
		"/datasets/sample-checkout-suite", "/live/sess-travel-1", "/teams/Payments", "/schedules/"+app.Get("/evals/schedules/").Text("0.id"), "/runs/unknown")
	visit("desktop", "light", 1440, pages)
	visit("phone", "dark", 390, pages)
	b.open("/docs")
	b.sees("/api/evals/runs")
	b.open("/redoc")
	b.sees("Record a finished run")
}
