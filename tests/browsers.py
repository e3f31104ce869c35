"""A real browser that reaches nothing but this machine, and a person's hands on the studio."""

import os

from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.wait import WebDriverWait

from tests.helpers import program


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    switches = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    switches += ["disable-component-update", "disable-sync"]
    switches += ["host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for switch in switches + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{switch}")
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


class Person:
    """Each deed waits until the page has finished with it."""

    def __init__(self, browser):
        self.browser = browser

    def open(self, address):
        self.browser.get("about:blank")
        self.browser.get(address)
        return self.wait()

    def until(self, condition):
        WebDriverWait(self.browser, 200, poll_frequency=0.05).until(lambda _: condition())
        return self

    def wait(self):
        script = "return document.body.ariaBusy === 'false' || !!document.querySelector('dialog')"
        return self.until(lambda: self.browser.execute_script(script))

    def text(self, selector="body"):
        return self.browser.execute_script("return document.querySelector(arguments[0]).innerText", selector)

    def press(self, *keys):
        for key in keys:
            webdriver.ActionChains(self.browser).send_keys(key).perform()
            self.wait()
        return self

    def answer(self, text):
        self.press(text + webdriver.Keys.ENTER)
        return self.until(lambda: not self.browser.find_elements("tag name", "dialog")).wait()

    def draw(self, *points, device="mouse"):
        """Press at the first row and column of the scan, and let go at the last."""
        script = """
            const matrix = document.querySelector('.viewer g').getScreenCTM();
            return arguments[0].map(([y, x]) => new DOMPoint(x, y).matrixTransform(matrix).toJSON())"""
        first, *rest = self.browser.execute_script(script, points)
        hand = ActionBuilder(self.browser, mouse=PointerInput(device, device), duration=0)
        hand.pointer_action.move_to_location(round(first["x"]), round(first["y"])).pointer_down()
        for point in rest:
            hand.pointer_action.move_to_location(round(point["x"]), round(point["y"]))
        hand.pointer_action.pointer_up()
        hand.perform()
        return self.wait()
