// The parts that a screen is laid out with.

import { ChevronLeft, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { address } from "../state/router.ts";
import { IconButton } from "./button.tsx";
import { useTitle } from "./hooks.ts";

/** The bar at the top of a screen. On a phone it leads back to the sidebar. */
export function TopBar({ children }: { children: ComponentChildren }) {
  return (
    <header class="top-bar">
      <a class="icon-button narrow-only" href="/" aria-label="Back to rooms">
        <ChevronLeft />
      </a>
      {children}
    </header>
  );
}

type PageProps = { title: string; actions?: ComponentChildren; tabs?: Tab[]; children: ComponentChildren };

/** A whole screen beside the sidebar: a title, perhaps tabs, and a column that scrolls. */
export function Page({ title, actions, tabs, children }: PageProps) {
  useTitle(title);
  return (
    <div class="page">
      <TopBar>
        <h1 class="grow truncate">
          <bdi>{title}</bdi>
        </h1>
        {actions}
      </TopBar>
      {tabs && <Tabs label={`${title} sections`} tabs={tabs} />}
      <Scroller>
        <div class="page-column">{children}</div>
      </Scroller>
    </div>
  );
}

function Scroller({ children }: { children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div class="scroller" tabIndex={0}>
      {children}
    </div>
  );
}

export type Tab = { href: string; label: string; count?: number };

/** Tabs are links, so each has an address. */
function Tabs({ label, tabs }: { label: string; tabs: Tab[] }) {
  const bar = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    bar.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [address.value.pathname]);
  return (
    <nav ref={bar} class="tabs" aria-label={label}>
      {tabs.map((tab) => (
        <a key={tab.href} href={tab.href} aria-current={address.value.pathname === tab.href ? "page" : undefined}>
          {tab.label}
          {!!tab.count && <span class="count">{tab.count}</span>}
        </a>
      ))}
    </nav>
  );
}

type SectionProps = { title: string; description?: ComponentChildren; actions?: ComponentChildren; children?: ComponentChildren };

export function Section({ title, description, actions, children }: SectionProps) {
  return (
    <section class="stack">
      <div class="section-header">
        <div class="grow">
          <h2>{title}</h2>
          {description && <p class="muted">{description}</p>}
        </div>
        {actions}
      </div>
      {children}
    </section>
  );
}

type PanelProps = { title: string; onClose: () => void; actions?: ComponentChildren; scrolls?: boolean; children: ComponentChildren };

/** The column beside a room's messages. On a narrow screen it covers them. */
export function Panel({ title, onClose, actions, scrolls = true, children }: PanelProps) {
  return (
    <aside class="panel" aria-label={title}>
      <div class="top-bar">
        <h2 class="grow truncate">{title}</h2>
        {actions}
        <IconButton icon={X} label={`Close ${title.toLowerCase()}`} onClick={onClose} />
      </div>
      {scrolls ? <Scroller>{children}</Scroller> : children}
    </aside>
  );
}
