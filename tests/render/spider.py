"""A spider written for scrapy-playwright."""

from scrapy import Request, Spider
from scrapy_playwright.page import PageMethod

HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"


async def pass_requests_on(page, request):
    await page.route("**/*", lambda route: route.continue_())


class PlaywrightSpider(Spider):
    name = "playwright"
    custom_settings = {
        "ADDONS": {"crawler.Addon": 0},
        "DOWNLOAD_HANDLERS": {"http": HANDLER, "https": HANDLER},
        "PLAYWRIGHT_ABORT_REQUEST": lambda request: "unwanted" in request.url,
        "PLAYWRIGHT_MAX_PAGES_PER_CONTEXT": 1,
        "PLAYWRIGHT_CONTEXTS": {"guest": {"extra_http_headers": {"X-Role": "guest"}}},
    }

    async def start(self):
        def rendered(path, callback=None, **meta):
            meta = {"playwright": True} | {f"playwright_{name}": value for name, value in meta.items()}
            return Request(self.site + path, callback, errback=self.failed, meta=meta, cb_kwargs={"case": path})

        yield Request(self.site + "/app?plain", cb_kwargs={"case": "plain"})
        yield rendered("/app")
        yield rendered("/moved")
        yield rendered("/app?routed", page_init_callback=pass_requests_on)
        yield rendered("/button", page_methods=[PageMethod("click", "a"), PageMethod("wait_for_selector", "h1")])
        yield rendered("/app?title", self.title, page_methods={"title": PageMethod("title")})
        yield rendered("/app?missing", page_methods=[PageMethod("wait_for_selector", "table", timeout=100)])
        yield rendered("/private", include_page=True)
        yield rendered("/login", self.log_in, include_page=True)
        yield rendered("/data.json", self.close_page, include_page=True)

    def parse(self, response, case):
        yield {"case": case, "url": response.url, "text": " ".join(response.css("p::text, h1::text").getall())}

    def title(self, response, case):
        yield {"case": case, "text": response.meta["playwright_page_methods"]["title"].result}

    async def failed(self, failure):
        if failure.request.meta.get("playwright_include_page"):
            await failure.request.meta["playwright_page"].close()
        yield {"case": failure.request.cb_kwargs["case"], "text": failure.type.__name__}

    async def log_in(self, response, case):
        page = response.meta["playwright_page"]
        await page.evaluate("get('/session')")
        same_page = {"playwright": True, "playwright_page": page}
        yield Request(self.site + "/who?member", meta=same_page, cb_kwargs={"case": "member"})
        guest = {"playwright": True, "playwright_context": "guest"}
        yield Request(self.site + "/who?guest", meta=guest, cb_kwargs={"case": "guest"})

    async def close_page(self, response, case):
        await response.meta["playwright_page"].close()
        yield {"case": case, "text": response.text}
