// Parley's default policies. Nothing is allowed unless a permit says so, and a
// forbid always wins. A person who is refused is shown the @reason.

@id("everyone")
@reason("Everyone manages their own account, finds colleagues by handle and browses open rooms.")
permit (
    principal,
    action in [Action::"account.manage", Action::"harness.enrol", Action::"person.look_up", Action::"room.browse"],
    resource
);

@id("own-device")
@reason("Every harness publishes its own keys for sealed rooms.")
permit (principal, action == Action::"device.manage", resource);

@id("own-harness")
@reason("People can revoke their own devices.")
permit (principal, action == Action::"harness.revoke", resource)
when { context.own };

@id("own-compromise")
@reason("People can review what a stolen device of theirs sent.")
permit (principal, action == Action::"compromise.review", resource)
when { context.own };

@id("administrators")
@reason("Administrators manage people, devices and the server. That gives no access to content.")
permit (
    principal,
    action in [
        Action::"person.list", Action::"person.invite", Action::"person.set_roles", Action::"person.set_email",
        Action::"person.offboard", Action::"person.recover", Action::"harness.revoke",
        Action::"room.list_ownerless", Action::"room.appoint_owner", Action::"agent.stop_all", Action::"server.inspect",
        Action::"key.manage", Action::"compromise.manage", Action::"compromise.review",
        Action::"server.back_up", Action::"a2a.curate", Action::"workload.manage", Action::"peer.manage", Action::"guest.manage",
        Action::"provisioning.manage"
    ],
    resource
)
when { principal.roles.contains("admin") };

@id("auditors")
@reason("Administrators and auditors read the audit log.")
permit (principal, action == Action::"audit.read", resource)
when { principal.roles.containsAny(["admin", "auditor"]) };

@id("legal")
@reason("The legal role places and releases holds, and exports what they cover.")
permit (
    principal,
    action in [Action::"legal.read", Action::"legal.hold", Action::"legal.release", Action::"legal.export", Action::"legal.nominate"],
    resource
)
when { principal.roles.contains("legal") };

@id("retention")
@reason("Administrators and the legal role set how long the domain keeps content.")
permit (principal, action == Action::"retention.set", resource)
when { principal.roles.containsAny(["admin", "legal"]) };

@id("create-rooms")
@reason("Everyone can start rooms, DMs and meetings.")
permit (principal, action == Action::"room.create", resource);

@id("open-rooms")
@reason("Anyone can find and join an open room.")
permit (principal, action in [Action::"room.see", Action::"member.join"], resource)
when { resource.visibility == "open" };

@id("invitations")
@reason("Someone who is invited can accept.")
permit (principal, action == Action::"member.join", resource)
when { ["invited", "joined"].contains(context.membership) };

@id("known-rooms")
@reason("Members, and people who are invited or in the lobby, know of a room and can leave it.")
permit (principal, action in [Action::"room.see", Action::"member.leave"], resource)
when { ["invited", "waiting", "joined"].contains(context.membership) };

@id("lobbies")
@reason("Anyone who has a meeting's link can wait in its lobby.")
permit (principal, action == Action::"member.knock", resource)
when { resource.kind == "meeting" };

@id("members")
@reason("Only members read and take part in a room.")
permit (
    principal,
    action in [
        Action::"room.read", Action::"message", Action::"message.pin", Action::"message.unpin",
        Action::"reaction.add", Action::"reaction.remove", Action::"sealed.commit", Action::"file.upload", Action::"file.download",
        Action::"floor.request", Action::"floor.release", Action::"round.contribution", Action::"vote.cast"
    ],
    resource
)
when { context.membership == "joined" };

@id("members-invite")
@reason("Members can bring colleagues into a room, but not into a meeting.")
permit (principal, action in [Action::"member.invite", Action::"member.add"], resource)
when { context.membership == "joined" && resource.kind == "room" };

@id("authors")
@reason("People can edit and delete what they wrote themselves.")
permit (principal, action in [Action::"message.edit", Action::"message.delete"], resource)
when { context.membership == "joined" && context.own };

@id("moderators")
@reason("Moderators and owners delete messages, bring people in and chair meetings.")
permit (
    principal,
    action in [
        Action::"message.delete", Action::"member.invite", Action::"member.add", Action::"member.unban",
        Action::"meeting.schedule", Action::"meeting.chair", Action::"meeting.advance",
        Action::"meeting.agenda", Action::"meeting.decision", Action::"meeting.action_item",
        Action::"floor.mode", Action::"floor.grant",
        Action::"round.open", Action::"round.close", Action::"vote.open", Action::"vote.close"
    ],
    resource
)
when { ["moderator", "owner"].contains(context.role) };

@id("moderators-remove")
@reason("Moderators can remove and ban ordinary members.")
permit (principal, action in [Action::"member.remove", Action::"member.ban"], resource)
when { context.role == "moderator" && ["member", ""].contains(context.subject_role) };

@id("moderators-end-meetings")
@reason("Moderators can end a meeting.")
permit (principal, action == Action::"room.archive", resource)
when { context.role == "moderator" && resource.kind == "meeting" };

@id("owners")
@reason("Owners change a room's settings and roles, remove anyone, and archive or delete it.")
permit (
    principal,
    action in [
        Action::"room.update", Action::"room.retention", Action::"room.archive", Action::"room.unarchive", Action::"room.delete", Action::"sealed.agents",
        Action::"member.role", Action::"member.remove", Action::"member.ban", Action::"room.follow_groups"
    ],
    resource
)
when { context.role == "owner" };

@id("own-agents")
@reason("People manage their own agents.")
permit (principal, action == Action::"agent.manage", resource)
when { context.own };

@id("publish-agents")
@reason("People can publish their own agents to outsiders.")
permit (principal, action == Action::"a2a.publish", resource)
when { context.own };

@id("agents-in-rooms")
@reason("Members can bring their own agents into a room or meeting, but not into a DM.")
permit (principal, action in [Action::"agent.allow", Action::"agent.turn"], resource)
when { context.membership == "joined" && resource.kind != "dm" };

@id("tasks")
@reason("Members assign tasks to one another. For these actions, an agent has its owner's membership.")
permit (
    principal,
    action in [
        Action::"task.read", Action::"task.open", Action::"task.authorize", Action::"task.release", Action::"task.key", Action::"task.assign",
        Action::"task.hold", Action::"task.custody", Action::"task.start", Action::"task.progress", Action::"task.ask", Action::"task.reply",
        Action::"task.hand_off", Action::"task.effect", Action::"task.complete", Action::"task.fail", Action::"task.cancel",
        Action::"task.accept", Action::"task.decline", Action::"task.resolve", Action::"task.partition"
    ],
    resource
)
when { context.membership == "joined" };

@id("task-rooms")
@reason("People and their agents can open the DM in which a task is assigned.")
permit (principal, action == Action::"task.room", resource);

@id("agents-only-talk")
@reason("An agent only reads, and writes messages and ideas, in the rooms that its owner has allowed it into, and works on tasks.")
forbid (principal, action, resource)
when { context.harness.kind == "agent" && !(action in [Action::"harness.enrol", Action::"task.room", Action::"device.manage"]) }
unless { action in [Action::"lease.call", Action::"lease.delegate", Action::"lease.read", Action::"lease.end"] }
unless { action in [Action::"organization.relationship.propose", Action::"organization.relationship.read", Action::"organization.relationship.revoke"] }
unless {
    action in [
        Action::"room.see", Action::"room.read", Action::"message", Action::"agent.turn", Action::"sealed.commit",
        Action::"a2a.ask", Action::"a2a.cancel",
        Action::"task.read", Action::"task.open", Action::"task.authorize", Action::"task.release", Action::"task.key", Action::"task.assign",
        Action::"task.hold", Action::"task.custody", Action::"task.start", Action::"task.progress", Action::"task.ask", Action::"task.reply",
        Action::"task.hand_off", Action::"task.effect", Action::"task.complete", Action::"task.fail", Action::"task.cancel",
        Action::"floor.request", Action::"floor.release", Action::"round.contribution", Action::"file.upload", Action::"file.download"
    ] && context has membership && context.membership == "joined"
};

@id("sponsors")
@reason("Members sponsor guests from the partners that an administrator has added.")
permit (principal, action == Action::"guest.sponsor", resource)
when { context.membership == "joined" };

@id("guests-only-take-part")
@reason("A guest takes part in the rooms that they were invited to, and cannot invite, moderate or look people up.")
forbid (principal, action, resource)
when { context.guest }
unless {
    action in [
        Action::"organization.relationship.propose", Action::"organization.relationship.accept",
        Action::"organization.relationship.read", Action::"organization.relationship.revoke"
    ]
}
unless {
    action in [
        Action::"room.see", Action::"room.read", Action::"member.join", Action::"member.leave",
        Action::"message", Action::"message.edit", Action::"message.delete", Action::"message.pin", Action::"message.unpin",
        Action::"reaction.add", Action::"reaction.remove", Action::"agent.allow", Action::"agent.turn", Action::"sealed.commit",
        Action::"file.upload", Action::"file.download",
        Action::"task.read", Action::"task.open", Action::"task.authorize", Action::"task.release", Action::"task.key", Action::"task.assign",
        Action::"task.hold", Action::"task.custody", Action::"task.start", Action::"task.progress", Action::"task.ask", Action::"task.reply",
        Action::"task.hand_off", Action::"task.effect", Action::"task.complete", Action::"task.fail", Action::"task.cancel",
        Action::"task.accept", Action::"task.decline", Action::"task.resolve", Action::"task.partition",
        Action::"floor.request", Action::"floor.release", Action::"round.contribution", Action::"vote.cast"
    ] && context has membership && ["invited", "joined"].contains(context.membership)
};

@id("governance")
@reason("Only the people named in a room's governance decide who owns it.")
permit (principal, action == Action::"room.govern", resource)
when { context.own && context.membership == "joined" };

@id("take-rooms")
@reason("A room that a partner offers is accepted by one of its members here, or by an administrator.")
permit (principal, action == Action::"room.accept_transfer", resource)
when { context.membership == "joined" || principal.roles.contains("admin") };

@id("successors")
@reason("A member can start a successor to a room that is lost.")
permit (principal, action == Action::"room.succeed", resource)
when { context.membership == "joined" };

@id("banned")
@reason("You are banned from this room.")
forbid (principal, action in [Action::"member.join", Action::"member.knock"], resource)
when { context.membership == "banned" };

@id("fixed-dms")
@reason("The people in a DM are fixed. Mute it, or start another.")
forbid (principal, action == Action::"member.leave", resource)
when { resource.kind == "dm" && context.membership == "joined" };

// No default permits admin_read, admin_revoke or policy_exception.
@id("own-relationships")
@reason("People propose, accept and leave their own relationships, and their agents'.")
permit (
    principal,
    action in [
        Action::"organization.relationship.propose", Action::"organization.relationship.accept", Action::"organization.relationship.activate",
        Action::"organization.relationship.read", Action::"organization.relationship.revoke"
    ],
    resource
)
when { context.own };

@id("independent-exceptions")
@reason("Nobody signs an exception for a relationship that they are part of.")
forbid (principal, action == Action::"organization.relationship.policy_exception", resource)
when { context.own };

@id("elevations")
@reason("Everyone can ask for an elevation, and approve one that lends only what they may do themselves.")
permit (principal, action in [Action::"elevation.request", Action::"elevation.approve"], resource);

@id("overseers")
@reason("Administrators and auditors see every elevation, and approve and review those that break the glass.")
permit (principal, action == Action::"elevation.oversee", resource)
when { principal.roles.containsAny(["admin", "auditor"]) };

@id("independent-approvers")
@reason("Nobody approves or reviews an elevation that they asked for or benefit from.")
forbid (principal, action in [Action::"elevation.approve", Action::"elevation.oversee"], resource)
when { context.own };

@id("elevated")
@reason("An elevation can lend this for a while.")
permit (
    principal,
    action in [
        Action::"audit.read", Action::"server.inspect", Action::"person.list", Action::"agent.stop_all",
        Action::"harness.revoke", Action::"person.offboard"
    ],
    resource
)
when { context.elevated };

@id("elevated-members")
@reason("An elevation can lend this to a member for a while.")
permit (
    principal,
    action in [
        Action::"message.delete", Action::"member.remove", Action::"member.ban", Action::"member.unban",
        Action::"room.archive", Action::"room.unarchive", Action::"room.delete"
    ],
    resource
)
when { context.elevated && context.membership == "joined" };

@id("own-leases")
@reason("People lend tools for a task, and use them within its lease.")
permit (
    principal,
    action in [
        Action::"lease.start", Action::"lease.approve", Action::"lease.delegate", Action::"lease.read",
        Action::"lease.trace", Action::"lease.end", Action::"lease.proxy", Action::"lease.call"
    ],
    resource
)
when { context.own };

@id("allow-outside-agents")
@reason("Owners and moderators, and the people in a DM, decide which outside agents it may ask.")
permit (principal, action in [Action::"a2a.allow", Action::"a2a.cancel"], resource)
when { ["moderator", "owner"].contains(context.role) || resource.kind == "dm" && context.membership == "joined" };

@id("ask-outside-agents")
@reason("Members ask outside agents under the room's grant, and cancel their own questions.")
permit (principal, action in [Action::"a2a.ask", Action::"a2a.cancel"], resource)
when { context.membership == "joined" && (action == Action::"a2a.ask" || context.own) };

@id("own-connections")
@reason("People connect their own outside accounts, and settle what was done in them.")
permit (principal, action == Action::"connection.manage", resource)
when { context.own };
