import { BaseSequencer, type TestSpecification } from "vitest/node";

/** The longest of each suite. Started last, one would run on alone while the other workers stand idle. */
const LONGEST = /test\/(chaos\/|simulation\/|e2e\/package)/;

export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => Number(!LONGEST.test(moduleId));
    return (await super.sort(files)).toSorted((left, right) => rank(left) - rank(right));
  }
}
