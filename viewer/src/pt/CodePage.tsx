// SPDX-License-Identifier: MIT
// A function's instructions, with how often each ran on the selected call's path and what it cost.
import { Fragment, useState } from 'react';
import type { PtDisassembly as Disassembly, PtInstruction as Instruction } from '../api/answers';
import { countOf, formatNumber, formatSource } from '../quantities';
import { hrefFor, useRoute } from '../state/route';
import { useTraceQuery } from '../state/trace';
import { Card } from '../ui/Card';
import { Choice } from '../ui/Choice';
import { Answer, Notice } from '../ui/Notice';
import { ScopeBar } from '../ui/ScopeBar';
import { ZoneLink } from '../ui/ZoneLink';
import { PathsCard } from './PathsCard';

const SHOWN = { all: 'Whole function', ran: 'Only what ran' };

function Listing({ instructions, timed }: { instructions: Instruction[]; timed: boolean }) {
  const costOf = ({ cycles, runs }: Instruction) => (timed ? (cycles ?? 0) : runs);
  const dearest = instructions.reduce((most, one) => Math.max(most, costOf(one)), 0) || 1;
  return (
    <div className="table listing">
      <table>
        <thead>
          <tr>
            <th className="numeric">Runs / call</th>
            {timed && <th className="numeric">Cycles / call</th>}
            <th />
            <th>Address</th>
            <th className="wide">Instruction</th>
          </tr>
        </thead>
        <tbody>
          {instructions.map((instruction, index) => {
            const { address, text, file, line, source, runs, cycles, branch } = instruction;
            const previous = instructions[index - 1];
            return (
              <Fragment key={address}>
                {file && (file !== previous?.file || line !== previous.line) && (
                  <tr className="source">
                    <td colSpan={timed ? 3 : 2} />
                    <td title={file}>{formatSource(instruction)}</td>
                    <td className="wide">{source}</td>
                  </tr>
                )}
                <tr className={instruction.is_parting ? 'chosen' : runs > 0 ? '' : 'skipped'}>
                  <td className="numeric">{runs > 0 && formatNumber(runs)}</td>
                  {timed && <td className="numeric">{runs > 0 && formatNumber(cycles)}</td>}
                  <td>
                    {runs > 0 && (
                      <span className="bar">
                        <span style={{ width: `${(100 * costOf(instruction)) / dearest}%` }} />
                      </span>
                    )}
                  </td>
                  <td className="muted">{address}</td>
                  <td className="wide">
                    {text} {branch && <span className="badge">{branch}</span>}{' '}
                    {instruction.is_parting && (
                      <span className="badge accent">parts from path 1 here</span>
                    )}
                  </td>
                </tr>
              </Fragment>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}

function Code({ code }: { code: Disassembly }) {
  const [shown, setShown] = useState<keyof typeof SHOWN>('all');
  const coarse =
    code.cycles_from === 'mtc' ? ' Cycles are estimated from the coarse MTC clock.' : '';
  return (
    <>
      <ScopeBar>
        <h1>
          <ZoneLink name={code.function} />
        </h1>
        <span className="muted mono">{formatSource({ file: code.module, line: null })}</span>
        <a href={hrefFor({ page: 'timeline' })}>Show the call on the timeline</a>
      </ScopeBar>
      <PathsCard name={code.function} chosen={code.path} />
      <Card
        title="Disassembly"
        hint={`Means over the ${countOf(code.path_calls, 'call')} on path ${code.path} in the whole trace.${coarse}`}
        tools={<Choice label="Instructions" options={SHOWN} value={shown} onChange={setShown} />}
      >
        <Listing
          instructions={code.instructions.filter(({ runs }) => shown === 'all' || runs > 0)}
          timed={code.cycles_from !== null}
        />
      </Card>
    </>
  );
}

export function CodePage() {
  const { call } = useRoute().settings;
  const query = useTraceQuery<Disassembly>(call ? 'pt/disassembly' : null, { call });
  if (!call) return <Notice title="No call is selected">Pick one on the timeline.</Notice>;
  return (
    <div className="page">
      <Answer to={query}>{(code) => <Code code={code} />}</Answer>
    </div>
  );
}
