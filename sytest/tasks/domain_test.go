package tasks_test

import (
	"reflect"
	"runtime"
	"strings"
	"testing"

	"parley/sytest/rig"
)

// firm is one domain, which alice administers. Stories share it, and each makes its own agents and rooms.
type firm struct {
	*testing.T
	server            *rig.Server
	alice, bob, carol member
}

func nameOf(story any) string {
	name := runtime.FuncForPC(reflect.ValueOf(story).Pointer()).Name()
	return name[strings.LastIndex(name, ".")+1:]
}

// tell runs stories one after another on each database, since some count what waits, and some restart the server.
func tell(t *testing.T, stories ...func(firm)) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		server := rig.MustStart(t, rig.Options{Database: db, People: []string{"alice", "bob", "carol", "dave", "legal"}})
		for _, story := range stories {
			t.Run(nameOf(story), func(t *testing.T) {
				story(firm{t, server, personAt(t, server, "alice"), personAt(t, server, "bob"), personAt(t, server, "carol")})
			})
		}
	})
}

func TestWorkAndDirection(t *testing.T) {
	tell(t,
		aPersonWorksOnAColleaguesTask, ownAgentWorksWithoutEnteringAnyRoom, anAgentAsksAndGetsAReply, aHandOffIsJudgedAfresh,
		eachRecipientHasItsOwnBranch, aResultCarriesFiles, anAgentsFilesReachNoBystanderUnasked, anAgentReadsOnlyTheFilesOfItsTask,
		anActionItemBecomesATask, aWatcherHearsOfAChange, pagesHoldBothSidesInOrder,

		downwardAndInScopeIsQueued, upwardSidewaysAndOutOfScopeWaitForAHuman, aProposalQueuesNothing, anOmittedDeadlineIsDerivedAndBound,
		acceptanceGivesCustodyAndNoAuthority, aOneUseGrantIsUsedOnce, aStandingGrantHasABudget, anAgentAssignsOnlyWhereItMay,
		onlyTheOwnerWidensAnAllowance, aBacklogWaitsForTheBudgetAndGivesItBack, questionsDoNotRunAnAgentWithoutEnd,

		incompatibleIntentsAllConflictInAnyOrder, onlyTheOwnerPartitionsACompleteCurrentConflict, racingPartitionsAreFenced,
		rejectionPropagatesBeforeRelease, aConflictStopsWorkUnderWay,

		onlyATypedAnswerClosesAnObligation, badInputIsRefusedWithItsCause, noGenericReadReturnsAText,
	)
}

func TestDeliveryAndRevocation(t *testing.T) {
	tell(t,
		eachFactHasOneOwner, aLeaseIsFenced, racingStartsGetOneLease, aKeyIsUsedForOneContent, cancellationNeedsTheWorkersWord, cancellationRacesCompletion,
		anUnknownEffectIsNeverRetriedBlindly, repeatedFailureIsADeadLetter, contradictingReceiptsAreQuarantined,
		expiryIsFinal, expiryDoesNotOverwriteAnEffect,

		aRevokedRelationshipReleasesNothing, aRevokedGrantStopsTheWork, aRevokedAssignersDeviceSendsItBack, aRevokedHarnessIsNotRerouted,
		aPausedAgentWaits, aRemovedAgentsTasksAreDeadLetters, leavingTheRoomEndsAPartInIt, anOffboardedAssignersTasksAreCanceled, aNewPolicyBindsTheNextRelease,
		aQuarantineDoesNotOutlastItsAssigner,
		anUnknownEffectDoesNotOutlastBothParties,

		aStolenDevicesTaskWaitsForItsJudgment, aTaskSurvivesAKill, deletionAndRetentionEraseUnlessHeld, retentionEndsAConflictWhateverIsHeld,
	)
}
