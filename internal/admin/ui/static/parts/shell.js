// The frame around every page: the menu, the choice of virtual host, and the user.

import { href } from "../lib/address.js";
import { byId, h } from "../lib/dom.js";
import { chooseVHost, chosenVHost, me } from "../lib/session.js";
import { switchTheme } from "../lib/theme.js";
import { routes } from "../routes.js";
import { icon, iconButton } from "./icons.js";

let menuOpen = false; // It is always open on a wide screen.

/** @param {{section?: string, redraw: () => void, reopen: () => void, quit: () => void}} options */
export function shell({ section, redraw, reopen, quit }) {
  /** @param {boolean} open */
  const showMenu = (open) => {
    menuOpen = open;
    redraw();
  };
  const groups = Map.groupBy(routes.filter((route) => route.group && route.offered?.() !== false), (route) => route.group);
  return h("div.shell",
    h("button.button.skip", { onclick: () => byId("page").focus() }, "Skip to the page"),
    h("header.side", { class: menuOpen && "open" },
      h("div.brand",
        h("a", { href: href() }, h("img", { src: "ui/logo.svg", alt: "", width: 30, height: 30 }), h("strong", "Weft"), h("span", { title: me.site }, me.site)),
        h("button.icon-button", { "aria-label": "Menu", "aria-expanded": menuOpen, onclick: () => showMenu(!menuOpen) }, icon(menuOpen ? "close" : "menu"))),
      me.vhosts.length > 1 && vhostChoice(reopen),
      h("nav", { "aria-label": "Pages" }, [...groups].map(([group, members]) => [
        h("p", group),
        members.map((route) =>
          h("a", { href: href(route.path), "aria-current": route.path === section && "page", onclick: () => showMenu(false) }, route.icon && icon(route.icon), route.title)),
      ])),
      h("div.account",
        h("div", h("strong", { title: me.name }, me.name), h("span", me.tags.join(", "))),
        iconButton("theme", "Switch between light and dark", switchTheme),
        iconButton("leave", "Log out", quit))),
    h("main", { id: "page", tabindex: -1 }));
}

/** @param {() => void} reopen */
function vhostChoice(reopen) {
  /** @param {{target: HTMLSelectElement}} event */
  const onchange = ({ target }) => {
    chooseVHost(target.value);
    reopen();
  };
  return h("select", { "aria-label": "Virtual host to show", value: chosenVHost() ?? "", onchange },
    h("option", { value: "" }, "All virtual hosts"),
    me.vhosts.map((name) => h("option", { key: name, value: name }, name)));
}
