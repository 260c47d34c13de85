import { ChevronRight, UserPlus } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client.ts";
import { DOMAIN_ROLES, type Person } from "../settings/account.tsx";
import { address } from "../state/router.ts";
import { visibleText } from "../text/plain.ts";
import { SearchBox } from "../ui/form.tsx";
import { Section } from "../ui/page.tsx";
import { Paged } from "../ui/paged.tsx";
import { Avatar, PersonLabel } from "../ui/person.tsx";
import { PersonPage } from "./person.tsx";
import { AwaitingBadge, Readmit } from "./readmit.tsx";

export function People() {
  const handle = address.value.searchParams.get("person");
  return handle ? <PersonPage key={handle} handle={handle} /> : <Directory />;
}

function Directory() {
  const [q, setQuery] = useState("");
  const load = async (after?: string) => {
    const { people, next } = await api.get("/v1/admin/people", { q, after, limit: 50 });
    return { items: people, next };
  };
  const invite = (
    <a class="button primary" href="/admin/invitations">
      <UserPlus />
      Invite people
    </a>
  );
  return (
    <Section title="People" description="Everyone who has, or had, an account here." actions={invite}>
      <SearchBox label="Search by name or handle" onSearch={setQuery} />
      <Paged load={load} inputs={[q]} debounceMs={100} empty={<p class="muted">Nobody has that name or handle.</p>}>
        {(people, reload) => (
          <>
            {people.some((person) => person.awaits_readmission && person.roles.length === 0) && (
              <ul class="rows">
                <Readmit onDone={reload} />
              </ul>
            )}
            <ul class="rows openable">
              {people.map((person) => (
                <PersonRow key={person.person_id} person={person} />
              ))}
            </ul>
          </>
        )}
      </Paged>
    </Section>
  );
}

function PersonRow({ person }: { person: Person }) {
  return (
    <li>
      <a href={`/admin?person=${person.handle}`}>
        <Avatar person={person} size="large" />
        <span class="grow">
          <PersonLabel person={person} /> {person.offboarded_at && <span class="badge danger">Offboarded</span>}
          <AwaitingBadge person={person} />
          {person.roles.map((role) => [
            " ",
            <span key={role} class="badge accent">
              {DOMAIN_ROLES[role].label}
            </span>,
          ])}
          <span class="hint">{visibleText(person.emails[0]?.address ?? "")}</span>
        </span>
        <ChevronRight />
      </a>
    </li>
  );
}
