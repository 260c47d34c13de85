import { CircleCheck } from "lucide-preact";
import { api } from "../api/client.ts";
import { isAgent, type Schemas } from "../api/types.ts";
import { Field, type Fields, Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Section } from "../ui/page.tsx";
import { Name } from "../ui/person.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { toast } from "../ui/toast.tsx";

export function OwnerlessRooms() {
  const list = useLoad(() => api.get("/v1/admin/ownerless-rooms"), []);
  return (
    <Section
      title="Rooms without an owner"
      description="Choose one of its members to own each. That lets nobody new read it, you included."
    >
      <Loaded of={list}>
        {({ rooms }) =>
          rooms.length ? (
            rooms.map((room) => <Appointment key={room.room_id} room={room} onAppointed={list.reload} />)
          ) : (
            <Empty icon={CircleCheck} title="Every room has an owner">
              A room comes here when its last owner is offboarded.
            </Empty>
          )
        }
      </Loaded>
    </Section>
  );
}

function Appointment({ room, onAppointed }: { room: Schemas["OwnerlessRoom"]; onAppointed: () => void }) {
  const appoint = async (field: Fields) => {
    await api.put("/v1/admin/ownerless-rooms/{room}/owner", { room: room.room_id, body: { person_id: field("owner") } });
    toast("The room has an owner again");
    onAppointed();
  };
  return (
    <article class="card stack">
      <h3>
        <Name>{room.name}</Name>
      </h3>
      <Form submitLabel="Make owner" onSubmit={appoint}>
        <Field label="New owner">
          <select name="owner" required>
            <option value="">Choose a member</option>
            {room.members
              .filter((member) => !isAgent(member))
              .map(({ person_id, handle, name, role }) => (
                <option key={person_id} value={person_id}>
                  @{handle} ({role}) · {name}
                </option>
              ))}
          </select>
        </Field>
      </Form>
    </article>
  );
}
